-- The end of the extension's script. Its macros hide the stored ones, so it must not serve a library in which the user has
-- redefined one. A name that was the user's first has ours beside it, under a prefix.
SET VARIABLE _rq_hidden = (
    WITH _rq_stored AS MATERIALIZED (
        SELECT lower(function_name) AS _rq_name, list(comment) AS _rq_comments FROM duckdb_functions()
        WHERE database_name = current_database() AND schema_name = 'main' GROUP BY 1
    )
    SELECT error('this library redefines ' || _rq_name || ', which the extension would hide: start the shell without it')
    FROM _rq_stored
    WHERE _rq_name IN $names AND NOT list_has_any(_rq_comments, $comments)
        AND '$prefix' || _rq_name NOT IN (SELECT _rq_name FROM _rq_stored) AND '_rq_fail' IN (SELECT _rq_name FROM _rq_stored)
);
RESET VARIABLE _rq_hidden;
