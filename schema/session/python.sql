-- The functions that need Python. On its connections these shadow the stored macros, which only say so.

-- A kernel has one signature, so a path travels as a blob with a flag. _rq_reading(), from
-- macros/registration.py, gives the library's bands, range and fill.
CREATE OR REPLACE TEMP MACRO _rq_is_path(source) AS typeof(source) != 'BLOB';
CREATE OR REPLACE TEMP MACRO _rq_bytes(source) AS
    CASE WHEN _rq_is_path(source) THEN encode(source::VARCHAR) ELSE TRY_CAST(source AS BLOB) END;

CREATE OR REPLACE TEMP MACRO segment(source, segmenter := 'ldqc', granularity := 1) AS
    _rq_kernel_segment(_rq_bytes(source), _rq_is_path(source), _rq_reading(), segmenter, granularity::DOUBLE);

CREATE OR REPLACE TEMP MACRO graph_of(source, segmenter := 'ldqc', granularity := 1) AS
    (SELECT _rq_kernel_graph_of(_rq_bytes(source), _rq_is_path(source), _rq_reading(), segmenter, granularity::DOUBLE));

CREATE OR REPLACE TEMP MACRO region_of(source, box := [0, 0, 1, 1]) AS
    (SELECT _rq_kernel_region_of(_rq_bytes(source), _rq_is_path(source), _rq_reading(), box::DOUBLE[]));

CREATE OR REPLACE TEMP MACRO adcs_of(source, box := [0, 0, 1, 1]) AS region_of(source, box).adcs;

CREATE OR REPLACE TEMP MACRO _rq_new_phrase(text, model) AS _rq_kernel_phrase(text, coalesce(model, -1));

-- _rq_model() is from macros/registration.py too.
CREATE OR REPLACE TEMP MACRO meaning_of(source, box := NULL) AS (
    SELECT _rq_kernel_meaning_of(_rq_bytes(source), _rq_is_path(source), _rq_reading(), coalesce(box::DOUBLE[], []), coalesce(_rq_model(), -1))
);
