-- On a Python connection these shadow the stored macros, also inside views and other macros, and
-- hand the work to the kernels in udfs/functions.py.

CREATE OR REPLACE TEMP MACRO adcs_dist(a, b) AS _rq_adcs_dist(a.shades, a.self, b.shades, b.self);

-- A kernel has one signature, so a path travels as a blob with a flag.
CREATE OR REPLACE TEMP MACRO _rq_is_path(source) AS typeof(source) != 'BLOB';
CREATE OR REPLACE TEMP MACRO _rq_bytes(source) AS
    CASE WHEN _rq_is_path(source) THEN encode(source::VARCHAR) ELSE TRY_CAST(source AS BLOB) END;

CREATE OR REPLACE TEMP MACRO segment(source, segmenter := 'ldqc', granularity := 1) AS
    _rq_segment(_rq_bytes(source), _rq_is_path(source), segmenter, granularity::DOUBLE);

CREATE OR REPLACE TEMP MACRO region_of(source, box := [0, 0, 1, 1]) AS
    _rq_region_of(_rq_bytes(source), _rq_is_path(source), box::DOUBLE[]);

CREATE OR REPLACE TEMP MACRO adcs_of(source, box := [0, 0, 1, 1]) AS region_of(source, box).adcs;
