-- Part of the extension's script. The stored region_dist names b for each field that it reads, and DuckDB plans and joins
-- a subquery such as region(42) once for each time that it is named. So here b goes to one kernel, whole. a is still read
-- field by field, which lets a scan skip what no weight needs. macros/cue_sql.py adds the terms of any cue that the kernel lacks.
CREATE OR REPLACE TEMP MACRO region_dist(a, b, $weight_parameters) AS (${kernel}region_dist(
    $weighed_fields::$summed_type,
    -- A cast would make NULL of a field that b lacks. To name them all is an error then, and typeof runs nothing.
    CASE WHEN typeof(list_transform([b], lambda _rq_b: $needed_fields)) != '' THEN b::$summed_type END,
    CASE WHEN meaning != 0 THEN _rq_meaning_in(a, 'meaning', 'area') END,
    CASE WHEN meaning != 0 THEN _rq_meaning_in(b, 'meaning', 'area') END,
    0,
    CASE WHEN spectrum != 0 THEN _rq_spectrum_in(a) END,
    CASE WHEN spectrum != 0 THEN _rq_spectrum_in(b) END,
    {$checked_weights, meaning: _rq_weighted('meaning', meaning, _rq_may_be_embedded(a, b)::INTEGER),
        spectrum: _rq_weighted('spectrum', spectrum, (contains(typeof(a), 'spectrum STRUCT(mean ') AND contains(typeof(b), 'spectrum STRUCT(mean '))::INTEGER)}
)).total$other_terms;
