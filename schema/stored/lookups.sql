-- The macros that read tables. DuckDB looks up a macro's tables in the caller's catalog, so these
-- read views in a schema whose name only this library has: from elsewhere they fail, and the name
-- says what to do. The views' private column names keep the macros hygienic. lookups_public.sql has the
-- names that users call.

CREATE SCHEMA $private;

CREATE VIEW $private._rq_alone AS
SELECT CASE WHEN count(*) = 1 THEN true
    ELSE _rq_fail('two copies of this library are attached, and its macros cannot tell them apart: DETACH one')
END AS _rq_alone
FROM duckdb_schemas() WHERE schema_name = '$private';
COMMENT ON VIEW $private._rq_alone IS 'Internal: true, or an error while a copy of this library is attached too.';
COMMENT ON COLUMN $private._rq_alone._rq_alone IS 'Always true.';

-- To replace a macro drops its comment.
CREATE VIEW $private._rq_redefined AS
SELECT function_name AS _rq_name FROM duckdb_functions()
WHERE NOT internal AND schema_name = 'main' AND database_name IN (current_database(), 'temp') AND CASE
    WHEN starts_with(lower(function_name), '_rq_') THEN NOT starts_with(coalesce(comment, ''), 'Internal: ')
    ELSE lower(function_name) IN $distance_names AND coalesce(comment, '') NOT IN $distance_comments
END;
COMMENT ON VIEW $private._rq_redefined IS 'Internal: the distances, and parts of them, that the user has redefined. With any, no bound holds.';
COMMENT ON COLUMN $private._rq_redefined._rq_name IS 'The macro.';

-- A column that the user has added to objects could change the type of one of regions', so those are left out.
CREATE VIEW $private._rq_regions AS SELECT _rq_t.region_id AS _rq_id, _rq_t AS _rq_row
FROM (FROM main.regions UNION ALL BY NAME SELECT $all_of_a_region, _rq_o.object_mask, _rq_o.object_links FROM main.$objects AS _rq_o) AS _rq_t;
COMMENT ON VIEW $private._rq_regions IS 'Internal: whole rows of regions, and those of objects as regions.';
COMMENT ON COLUMN $private._rq_regions._rq_id IS 'region_id';
COMMENT ON COLUMN $private._rq_regions._rq_row IS 'The row.';

CREATE VIEW $private._rq_objects AS SELECT _rq_t.region_id AS _rq_id, _rq_t AS _rq_row FROM main.$objects AS _rq_t;
COMMENT ON VIEW $private._rq_objects IS 'Internal: whole rows of objects.';
COMMENT ON COLUMN $private._rq_objects._rq_id IS 'region_id';
COMMENT ON COLUMN $private._rq_objects._rq_row IS 'The row.';

CREATE VIEW $private._rq_images AS SELECT _rq_t.image_id AS _rq_id, _rq_t AS _rq_row FROM main.images AS _rq_t;
COMMENT ON VIEW $private._rq_images IS 'Internal: whole rows of images.';
COMMENT ON COLUMN $private._rq_images._rq_id IS 'image_id';
COMMENT ON COLUMN $private._rq_images._rq_row IS 'The row.';

-- macros/cue_sql.py makes all that depends on the cues. A field such as adcs.self is _rq_row_adcs_self in a
-- row, and _rq_query_adcs_self in the query.
CREATE VIEW $private._rq_region_fields AS
SELECT _rq_t.region_id AS _rq_id, _rq_t.image_id AS _rq_image, _rq_t.adcs.sketch AS _rq_sketch, $row_fields
FROM main.regions AS _rq_t;
COMMENT ON VIEW $private._rq_region_fields IS 'Internal: what similar_regions reads.';
COMMENT ON COLUMN $private._rq_region_fields._rq_id IS 'region_id';
COMMENT ON COLUMN $private._rq_region_fields._rq_image IS 'image_id';
COMMENT ON COLUMN $private._rq_region_fields._rq_sketch IS 'adcs.sketch';
$field_comments

CREATE VIEW $private._rq_image_fields AS
SELECT _rq_t.image_id AS _rq_id, _rq_t.path AS _rq_path, _rq_t.graph AS _rq_graph, _rq_t.$scene_meaning AS _rq_meaning,
    _rq_t.$band_names AS _rq_band_names
FROM main.images AS _rq_t;
COMMENT ON VIEW $private._rq_image_fields IS 'Internal: what similar_images and band read.';
COMMENT ON COLUMN $private._rq_image_fields._rq_id IS 'image_id';
COMMENT ON COLUMN $private._rq_image_fields._rq_path IS 'path';
COMMENT ON COLUMN $private._rq_image_fields._rq_graph IS 'graph';
COMMENT ON COLUMN $private._rq_image_fields._rq_meaning IS 'scene_meaning';
COMMENT ON COLUMN $private._rq_image_fields._rq_band_names IS 'band_names';

CREATE VIEW $private._rq_phrases AS
SELECT _rq_t.text AS _rq_text, _rq_t.vector AS _rq_vector, _rq_m.model AS _rq_tag
FROM main.$meaning_model AS _rq_m LEFT JOIN main.$phrases AS _rq_t ON true;
COMMENT ON VIEW $private._rq_phrases IS 'Internal: what phrase reads.';
COMMENT ON COLUMN $private._rq_phrases._rq_text IS 'text';
COMMENT ON COLUMN $private._rq_phrases._rq_vector IS 'vector';
COMMENT ON COLUMN $private._rq_phrases._rq_tag IS 'model';

CREATE MACRO _rq_use_this_library_first_phrase(library, text) AS (
    SELECT CASE WHEN _rq_same_library(library, '$library_id') AND _rq_found IS NOT NULL
        THEN {model: _rq_tag, vector: _rq_found, best: NULL::FLOAT} ELSE _rq_new_phrase(_rq_plain_text(text), _rq_tag)
    END
    FROM (SELECT any_value(_rq_vector) AS _rq_found FROM $private._rq_phrases WHERE _rq_text = _rq_plain_text(text)),
        (SELECT any_value(_rq_tag) AS _rq_tag FROM $private._rq_phrases)
);
COMMENT ON MACRO _rq_use_this_library_first_phrase IS 'Internal: phrase.';

-- The id is joined. With WHERE _rq_id = id and a column as the id, DuckDB would first group the whole table, in memory.
-- Its test for NULL makes an error of a window function, which would see one row here.
CREATE MACRO _rq_use_this_library_first_region(library, id) AS (
    SELECT CASE WHEN _rq_same_library(library, '$library_id') AND _rq_alone
        AND _rq_found.region_id IS NOT NULL THEN _rq_found ELSE _rq_fail('no region has the id ' || id) END
    FROM (
        SELECT any_value(_rq_row) AS _rq_found FROM $private._rq_regions, (SELECT id AS _rq_asked WHERE id IS NOT NULL)
        WHERE _rq_id = _rq_asked
    ), $private._rq_alone
);
COMMENT ON MACRO _rq_use_this_library_first_region IS 'Internal: region.';

CREATE MACRO _rq_use_this_library_first_object(library, id) AS (
    SELECT CASE WHEN _rq_same_library(library, '$library_id') AND _rq_alone
        AND _rq_found.region_id IS NOT NULL THEN _rq_found ELSE _rq_fail('no object has the id ' || id) END
    FROM (
        SELECT any_value(_rq_row) AS _rq_found FROM $private._rq_objects, (SELECT id AS _rq_asked WHERE id IS NOT NULL)
        WHERE _rq_id = _rq_asked
    ), $private._rq_alone
);
COMMENT ON MACRO _rq_use_this_library_first_object IS 'Internal: object.';

CREATE MACRO _rq_use_this_library_first_image(library, id) AS (
    SELECT CASE WHEN _rq_same_library(library, '$library_id') AND _rq_alone
        AND _rq_found.image_id IS NOT NULL THEN _rq_found ELSE _rq_fail('no image has the id ' || id) END
    FROM (
        SELECT any_value(_rq_row) AS _rq_found FROM $private._rq_images, (SELECT id AS _rq_asked WHERE id IS NOT NULL)
        WHERE _rq_id = _rq_asked
    ), $private._rq_alone
);
COMMENT ON MACRO _rq_use_this_library_first_image IS 'Internal: image.';

CREATE MACRO _rq_use_this_library_first_band_places(library, name) AS (
    SELECT CASE WHEN _rq_same_library(library, '$library_id') THEN _rq_band_places(_rq_runs, _rq_asked) END
    FROM (
        SELECT list({first: _rq_id, names: _rq_band_names} ORDER BY len(_rq_band_names), _rq_id) AS _rq_runs
        FROM (
            SELECT _rq_id, _rq_band_names FROM $private._rq_image_fields WHERE _rq_band_names IS NOT NULL
            QUALIFY _rq_band_names IS DISTINCT FROM lag(_rq_band_names) OVER (PARTITION BY len(_rq_band_names) ORDER BY _rq_id)
        )
    ), (SELECT name AS _rq_asked)
);
COMMENT ON MACRO _rq_use_this_library_first_band_places IS 'Internal: _rq_band_places, for the library''s rasters.';

CREATE MACRO _rq_adcs_from(cross_term, self_terms) AS list_transform(
    [(2 * cross_term - self_terms) / $gamut_diameter], lambda _rq_squared: CASE WHEN _rq_squared < 0 THEN 0 ELSE sqrt(_rq_squared) END
)[1];
COMMENT ON MACRO _rq_adcs_from IS 'Internal: adcs_dist, from S(X, Y) and the sum of the two self terms.';

-- Scores as a join, which runs several times faster than the lambdas of adcs_dist.
CREATE MACRO _rq_region_scores(candidates, wanted, wanted_shades, color) AS TABLE
SELECT _rq_id AS _rq_scored,
    _rq_other_terms + color * _rq_adcs_from(_rq_cross_term, _rq_self + _rq_query_adcs_self) AS _rq_score
FROM query_table(wanted), (
    SELECT _rq_id, min(_rq_other_terms) AS _rq_other_terms, min(_rq_row_adcs_self) AS _rq_self,
        sum(_rq_share * _rq_query_share * list_distance(_rq_luv, _rq_query_luv)) AS _rq_cross_term
    FROM (
        SELECT * EXCLUDE (_rq_s), [_rq_s.l::DOUBLE, _rq_s.u, _rq_s.v] AS _rq_luv, _rq_s.share::DOUBLE AS _rq_share
        FROM (
            SELECT _rq_id, _rq_other_terms, _rq_row_adcs_self, unnest(_rq_row_adcs_shades) AS _rq_s
            FROM $private._rq_region_fields JOIN query_table(candidates) ON _rq_id = _rq_candidate
        )
    ), query_table(wanted_shades)
    GROUP BY _rq_id
);
COMMENT ON MACRO TABLE _rq_region_scores IS 'Internal: region_dist of some candidates, to within rounding. It takes the names of tables in similar_regions.';

CREATE MACRO _rq_use_this_library_first_similar_regions(library, id, k, $weight_names, max_area_diff, max_centroid_dist) AS TABLE
-- Filter and refine: the k-th distance among the rows with the lowest bounds is a limit, and only
-- rows whose bounds are under it are scored. Here and in similar_images, steps are joined and never read in a subquery:
-- in a lateral join, DuckDB 1.4 would give that the rows of every id.
WITH _rq_wanted AS MATERIALIZED (
    SELECT $query_fields, _rq_q.adcs.sketch AS _rq_query_sketch
    FROM (SELECT _rq_use_this_library_first_region(library, id) AS _rq_q) WHERE _rq_q.area IS NOT NULL
),
_rq_shade AS MATERIALIZED (
    SELECT [_rq_s.l::DOUBLE, _rq_s.u, _rq_s.v] AS _rq_query_luv, _rq_s.share::DOUBLE AS _rq_query_share
    FROM (SELECT unnest(_rq_query_adcs_shades) AS _rq_s FROM _rq_wanted)
),
_rq_mean_shade AS MATERIALIZED (
    SELECT sum(_rq_query_share) AS _rq_total, (sum(_rq_query_share * _rq_query_luv[1]) / _rq_total)::FLOAT AS _rq_l,
        (sum(_rq_query_share * _rq_query_luv[2]) / _rq_total)::FLOAT AS _rq_u,
        (sum(_rq_query_share * _rq_query_luv[3]) / _rq_total)::FLOAT AS _rq_v
    FROM _rq_shade
),
_rq_bounds AS MATERIALIZED (
    -- An UPDATE may have changed the shades alone, so the stored sketch only says which rows to try first.
    SELECT _rq_id AS _rq_candidate, $other_bounds AS _rq_other_terms,
        CASE WHEN color > 0 THEN color * try(list_distance(_rq_sketch, _rq_query_sketch)) ELSE 0 END AS _rq_color_guess
    FROM $private._rq_region_fields, _rq_wanted
    WHERE _rq_within('max_area_diff', max_area_diff, abs(_rq_row_area - _rq_query_area)) AND _rq_within(
        'max_centroid_dist', max_centroid_dist,
        _rq_apart({cx: _rq_row_cx, cy: _rq_row_cy}, {cx: _rq_query_cx, cy: _rq_query_cy})
    )
),
_rq_likely AS MATERIALIZED (
    -- DuckDB fetches up to 50 rows through the primary key.
    FROM _rq_bounds ORDER BY _rq_other_terms + _rq_color_guess, _rq_other_terms LIMIT greatest(50, 2 * k)
),
_rq_first_scores AS MATERIALIZED (
    SELECT CASE WHEN count(_rq_score) < k THEN 'infinity'::DOUBLE ELSE max(_rq_score) + 1e-4 * ($weight_total) END AS _rq_limit
    FROM (FROM _rq_region_scores('_rq_likely', '_rq_wanted', '_rq_shade', color) ORDER BY _rq_score LIMIT k)
),
_rq_in_reach AS MATERIALIZED (
    SELECT _rq_candidate, _rq_other_terms, _rq_limit FROM _rq_bounds, _rq_first_scores WHERE _rq_other_terms <= _rq_limit
),
_rq_survivors AS MATERIALIZED (
    -- By Jensen's inequality, a shade is no further from the query's mean than from its shades on average.
    SELECT _rq_candidate, _rq_other_terms FROM (
        SELECT _rq_candidate, _rq_other_terms, _rq_limit, CASE WHEN color > 0 THEN color * _rq_adcs_from(
            _rq_total * list_sum(list_transform(_rq_row_adcs_shades, lambda _rq_s: _rq_s.share * sqrt(
                (_rq_s.l - _rq_l) * (_rq_s.l - _rq_l) + (_rq_s.u - _rq_u) * (_rq_s.u - _rq_u) + (_rq_s.v - _rq_v) * (_rq_s.v - _rq_v)
            ))) - 1e-3,
            _rq_row_adcs_self + _rq_query_adcs_self
        ) ELSE 0 END AS _rq_color_bound
        FROM $private._rq_region_fields JOIN _rq_in_reach ON _rq_id = _rq_candidate, _rq_wanted, _rq_mean_shade
    )
    WHERE _rq_other_terms + _rq_color_bound <= _rq_limit
),
_rq_scores AS MATERIALIZED (FROM _rq_region_scores('_rq_survivors', '_rq_wanted', '_rq_shade', color)),
_rq_finalists AS (
    SELECT _rq_scored FROM _rq_scores, (
        SELECT max(_rq_score) + 1e-4 * ($weight_total) AS _rq_most FROM (FROM _rq_scores ORDER BY _rq_score LIMIT k)
    ) WHERE _rq_score <= _rq_most
    UNION SELECT _rq_candidate FROM _rq_bounds, (FROM $private._rq_redefined LIMIT 1)
),
_rq_best AS (
    SELECT _rq_id AS _rq_region, _rq_image AS _rq_owner,
        region_dist($row_struct, $query_struct, $weight_arguments) AS _rq_distance
    FROM $private._rq_region_fields JOIN _rq_finalists ON _rq_id = _rq_scored, _rq_wanted
    ORDER BY _rq_distance, _rq_region LIMIT k
)
SELECT _rq_region AS region_id, _rq_owner AS image_id, _rq_path AS path, _rq_distance AS distance
FROM _rq_best LEFT JOIN $private._rq_image_fields ON _rq_id = _rq_owner
WHERE _rq_distance IS NOT NULL
ORDER BY _rq_distance, _rq_region;
COMMENT ON MACRO TABLE _rq_use_this_library_first_similar_regions IS 'Internal: similar_regions.';

CREATE MACRO _rq_use_this_library_first_similar_images(library, id, k, color, texture, layout, candidates, meaning) AS TABLE
-- Appearance is graph_dist without its layout term, so it bounds it. As a join it costs a small part
-- of what the lambdas of graph_dist do, and those run only on the images that it cannot rule out.
WITH _rq_query AS MATERIALIZED (
    SELECT _rq_i.graph AS _rq_q, _rq_i.$scene_meaning AS _rq_m FROM (SELECT _rq_use_this_library_first_image(library, id) AS _rq_i)
),
_rq_meanings AS MATERIALIZED (
    SELECT _rq_id, _rq_weighted('meaning', meaning, _rq_meaning_dist(_rq_meaning, _rq_m, 0)) AS _rq_term
    FROM $private._rq_image_fields, _rq_query
),
_rq_pairs AS (
    SELECT _rq_id, _rq_x.label AS _rq_a, _rq_y.label AS _rq_b, _rq_x.weight AS _rq_a_weight, _rq_y.weight AS _rq_b_weight,
        _rq_look(_rq_x, _rq_y, color::DOUBLE, texture::DOUBLE) AS _rq_cost
    FROM (
        SELECT _rq_id, unnest(_rq_graph.nodes::STRUCT(label INTEGER, weight DOUBLE, color DOUBLE[], texture DOUBLE[])[]) AS _rq_x
        FROM $private._rq_image_fields
    ),
    (
        SELECT unnest(_rq_q.nodes::STRUCT(label INTEGER, weight DOUBLE, color DOUBLE[], texture DOUBLE[])[]) AS _rq_y
        FROM _rq_query
    )
),
_rq_appearances AS MATERIALIZED (
    SELECT _rq_id AS _rq_chosen, sum(_rq_part) AS _rq_appearance FROM (
        SELECT _rq_id, (1 - $whole_share) / 2 * min(_rq_cost)
            * CASE WHEN _rq_b IS NULL THEN min(_rq_a_weight) ELSE min(_rq_b_weight) END AS _rq_part
        FROM _rq_pairs GROUP BY GROUPING SETS ((_rq_id, _rq_a), (_rq_id, _rq_b))
        UNION ALL
        SELECT _rq_id, $whole_share * _rq_look(_rq_graph, _rq_q, color::DOUBLE, texture::DOUBLE)
        FROM $private._rq_image_fields, _rq_query WHERE _rq_q IS NOT NULL
        UNION ALL
        SELECT _rq_id, _rq_term FROM _rq_meanings, _rq_query WHERE _rq_q IS NOT NULL
    )
    GROUP BY _rq_id HAVING count(_rq_part) = count(*) ORDER BY round(_rq_appearance, 10), _rq_id LIMIT coalesce(candidates, 1e15::BIGINT)
),
_rq_limit AS MATERIALIZED (
    SELECT CASE WHEN EXISTS (FROM $private._rq_redefined) THEN 'infinity'::DOUBLE ELSE max(_rq_distance) + 1e-6 END AS _rq_most
    FROM (
        SELECT graph_dist(_rq_graph, _rq_q, color := color, texture := texture, layout := layout) + _rq_term AS _rq_distance
        FROM $private._rq_image_fields JOIN _rq_meanings USING (_rq_id)
            JOIN (FROM _rq_appearances ORDER BY _rq_appearance LIMIT greatest(50, k)) ON _rq_id = _rq_chosen, _rq_query
        ORDER BY _rq_distance LIMIT k
    )
),
_rq_best AS (
    SELECT _rq_id, _rq_path, graph_dist(_rq_graph, _rq_q, color := color, texture := texture, layout := layout) + _rq_term AS _rq_distance
    FROM $private._rq_image_fields JOIN _rq_meanings USING (_rq_id)
        JOIN (FROM _rq_appearances, _rq_limit WHERE _rq_appearance <= _rq_most) ON _rq_id = _rq_chosen, _rq_query
    ORDER BY _rq_distance, _rq_id LIMIT k
)
SELECT _rq_id AS image_id, _rq_path AS path, _rq_distance AS distance FROM _rq_best WHERE _rq_distance IS NOT NULL ORDER BY _rq_distance, _rq_id;
COMMENT ON MACRO TABLE _rq_use_this_library_first_similar_images IS 'Internal: similar_images.';
