-- The lookups for a connection on which the library may be attached later, and under any name.

-- A table's name must be known when a query is bound, and no scalar function lists the catalogs. But one plans a
-- query, and where a table is not found, its answer lists the catalogs that have one of that name.
CREATE MACRO _rq_is_planned(plan) AS starts_with(plan, '{"error":false');
CREATE MACRO _rq_library_among(plan) AS CASE
    WHEN _rq_is_planned(plan) THEN current_database()
    WHEN NOT contains(plan, '.regionsql_library') THEN _rq_fail('no regionsql library is open: ATTACH one')
    WHEN contains(plan ->> 'candidates', '.regionsql_library or ') OR contains(plan ->> 'candidates', '.regionsql_library, ')
        THEN _rq_fail('several libraries are attached, so say USE and the name of one: ' || replace(plan ->> 'candidates', '.regionsql_library', ''))
    ELSE split_part(plan ->> 'candidates', '.regionsql_library', 1)
END;
-- It depends on `library` only so that DuckDB does not look for the table when a macro that calls it is made.
CREATE MACRO _rq_table(library, name) AS
    '"' || replace(_rq_library_among(json_serialize_plan('SELECT 1 FROM regionsql_library')), '"', '""') || '".main.' || concat(name, left(library, 0));

-- With no library named it is a constant, so that a lookup's id still reaches the table's index.
CREATE MACRO _rq_is_library(library) AS library IS NULL OR (
    SELECT _rq_same_library(library, any_value(_rq_t.library_id)) FROM query_table(_rq_table(library, 'regionsql_library')) AS _rq_t
) AND (
    SELECT CASE WHEN count(*) < 2 THEN true
        ELSE _rq_fail('two copies of this library are attached, and its macros cannot tell them apart: DETACH one')
    END
    FROM duckdb_schemas() WHERE schema_name = 'use_this_library_first_' || library
);

-- A library of an older format has no objects, and there the regions stand in.
CREATE MACRO _rq_has_objects(name) AS _rq_is_planned(json_serialize_plan('SELECT object_links FROM ' || name));
CREATE MACRO _rq_objects_table(library) AS CASE
    WHEN _rq_has_objects(_rq_table(library, 'objects')) THEN _rq_table(library, 'objects')
    WHEN _rq_has_objects(_rq_table(library, 'regionsql_objects')) THEN _rq_table(library, 'regionsql_objects')
    ELSE _rq_table(library, 'regions')
END;

CREATE MACRO _rq_any_region(library, id) AS (
    SELECT CASE WHEN _rq_found.region_id IS NOT NULL THEN _rq_found ELSE _rq_fail('no region has the id ' || id) END
    FROM (
        SELECT any_value(_rq_row) AS _rq_found
        FROM (
            SELECT _rq_t.region_id AS _rq_id, _rq_t AS _rq_row FROM (
                FROM query_table(_rq_table(library, 'regions'))
                UNION ALL BY NAME SELECT COLUMNS(lambda _rq_name: _rq_name NOT IN ('layer', 'score', 'iscrowd', 'as_given'))
                FROM query_table(_rq_objects_table(library)) AS _rq_o WHERE _rq_may_be_object(_rq_o)
            ) AS _rq_t
        ), (SELECT id AS _rq_asked WHERE id IS NOT NULL)
        WHERE _rq_id = _rq_asked
    )
);

CREATE MACRO _rq_any_object(library, id) AS (
    SELECT CASE WHEN _rq_found.label >= $object_labels THEN _rq_found ELSE _rq_fail('no object has the id ' || id) END
    FROM (
        SELECT any_value(_rq_row) AS _rq_found
        FROM (SELECT _rq_t.region_id AS _rq_id, _rq_t AS _rq_row FROM query_table(_rq_objects_table(library)) AS _rq_t),
            (SELECT id AS _rq_asked WHERE id IS NOT NULL)
        WHERE _rq_id = _rq_asked
    )
);

CREATE MACRO _rq_any_image(library, id) AS (
    SELECT CASE WHEN _rq_found.image_id IS NOT NULL THEN _rq_found ELSE _rq_fail('no image has the id ' || id) END
    FROM (
        SELECT any_value(_rq_row) AS _rq_found
        FROM (SELECT _rq_t.image_id AS _rq_id, _rq_t AS _rq_row FROM query_table(_rq_table(library, 'images')) AS _rq_t),
            (SELECT id AS _rq_asked WHERE id IS NOT NULL)
        WHERE _rq_id = _rq_asked
    )
);

-- A library of an older format has no such column, and there the path stands in.
CREATE MACRO _rq_band_names_in(image) AS TRY_CAST(struct_extract(
    image, coalesce(nullif(regexp_extract(typeof(image), '.*[( ]((?:regionsql_)?band_names) VARCHAR\[\]', 1), ''), 'path')
) AS VARCHAR[]);

CREATE MACRO _rq_any_band_places(library, name) AS (
    SELECT _rq_band_places(_rq_runs, _rq_asked)
    FROM (
        SELECT list({first: _rq_id, names: _rq_names} ORDER BY len(_rq_names), _rq_id) AS _rq_runs
        FROM (
            FROM (SELECT _rq_t.image_id AS _rq_id, _rq_band_names_in(_rq_t) AS _rq_names FROM query_table(_rq_table(library, 'images')) AS _rq_t)
            WHERE _rq_names IS NOT NULL
            QUALIFY _rq_names IS DISTINCT FROM lag(_rq_names) OVER (PARTITION BY len(_rq_names) ORDER BY _rq_id)
        )
    ), (SELECT name AS _rq_asked)
);

-- DuckDB applies a filter that holds a subquery after all the joins, which then carry every row's embedding. One that
-- holds only constants it applies in the scan. So a literal phrase comes from what remembered_phrases.sql has kept, if it can.
-- alias() gives an argument as it was written.
CREATE MACRO _rq_remembered_phrase(library, text) AS CASE
    WHEN starts_with(alias(text), '''') AND getvariable('_rq_phrases_table') = _rq_table(library, '$phrases')
    THEN (getvariable('_rq_phrases')::MAP(VARCHAR, VARCHAR))[_rq_plain_text(text)]::$meaning_type
END;

-- The subquery runs even where the constant stands in for its value, and so vouches for it.
CREATE MACRO _rq_any_phrase(library, text) AS CASE WHEN _rq_remembered_phrase(library, text) IS NOT NULL THEN _rq_remembered_phrase(library, text) ELSE (
    SELECT CASE WHEN _rq_found IS NOT NULL THEN {model: _rq_tag, vector: _rq_found, best: NULL::FLOAT}
        ELSE _rq_new_phrase(_rq_plain_text(text), _rq_tag)
    END
    FROM (
        SELECT any_value(_rq_vector) AS _rq_found FROM query_table(_rq_table(library, '$phrases')) AS _rq_t(_rq_text, _rq_vector, _rq_listed)
        WHERE _rq_text = _rq_plain_text(text)
    ), (SELECT any_value(_rq_tag) AS _rq_tag FROM query_table(_rq_table(library, '$meaning_model')) AS _rq_m(_rq_tag, _rq_name))
    WHERE CASE WHEN _rq_remembered_phrase(library, text) != {model: _rq_tag, vector: _rq_found, best: NULL::FLOAT}
        THEN _rq_fail('the phrase "' || text || '" has changed since the shell read it: say RESET VARIABLE _rq_phrases') ELSE true
    END
) END;

-- What a library's stored lookups call, as in photos.region(1).
CREATE MACRO _rq_use_this_library_first_region(library, id) AS _rq_any_region(library, CASE WHEN _rq_is_library(library) THEN id END);
CREATE MACRO _rq_use_this_library_first_object(library, id) AS _rq_any_object(library, CASE WHEN _rq_is_library(library) THEN id END);
CREATE MACRO _rq_use_this_library_first_image(library, id) AS _rq_any_image(library, CASE WHEN _rq_is_library(library) THEN id END);
CREATE MACRO _rq_use_this_library_first_band_places(library, name) AS _rq_any_band_places(library, CASE WHEN _rq_is_library(library) THEN name END);
CREATE MACRO _rq_use_this_library_first_phrase(library, text) AS _rq_any_phrase(library, CASE WHEN _rq_is_library(library) THEN text END);
