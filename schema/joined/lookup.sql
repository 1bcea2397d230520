-- Where several libraries are open as one, this replaces the stored lookup of a region, an object or an image.
-- It asks by the id as the library stores it, which is the only one that reaches the key's index.

CREATE VIEW $schema._rq_${noun}s AS
SELECT _rq_t.$key // $span AS _rq_number, _rq_t.$own_id, struct_pack(*COLUMNS(* EXCLUDE ($own_id))) AS _rq_row FROM ($rows) AS _rq_t;

CREATE OR REPLACE MACRO _rq_use_this_library_first_$noun(library, id) AS (
    SELECT CASE WHEN _rq_found.$key = id THEN _rq_found ELSE _rq_fail('no $noun has the id ' || id) END
    FROM (
        SELECT any_value(_rq_row) AS _rq_found FROM $schema._rq_${noun}s, (SELECT TRY_CAST(id AS BIGINT) AS _rq_asked WHERE id IS NOT NULL)
        WHERE $own_id = _rq_asked % $span AND _rq_number = _rq_asked // $span
    )
);
COMMENT ON MACRO _rq_use_this_library_first_$noun IS 'Internal: $noun.';
