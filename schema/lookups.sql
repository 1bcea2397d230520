-- The macros that read tables. DuckDB looks up a macro's tables in the caller's catalog, so these
-- read views in a schema whose name only this library has: from elsewhere they fail, and the name
-- says what to do. The views' private column names keep the macros hygienic.

CREATE SCHEMA $private;

CREATE VIEW $private._rq_alone AS
SELECT CASE WHEN count(*) = 1 THEN true
    ELSE _rq_fail('two copies of this library are attached, and its macros cannot tell them apart: DETACH one')
END AS _rq_alone
FROM duckdb_schemas() WHERE schema_name = '$private';
COMMENT ON VIEW $private._rq_alone IS 'Internal: true, or an error while a copy of this library is attached too.';
COMMENT ON COLUMN $private._rq_alone._rq_alone IS 'Always true.';

CREATE VIEW $private._rq_regions AS SELECT region_id AS _rq_id, _rq_source AS _rq_row FROM main.regions AS _rq_source;
COMMENT ON VIEW $private._rq_regions IS 'Internal: regions, under private names.';
COMMENT ON COLUMN $private._rq_regions._rq_id IS 'The region_id.';
COMMENT ON COLUMN $private._rq_regions._rq_row IS 'The whole row.';

CREATE VIEW $private._rq_images AS SELECT image_id AS _rq_id, _rq_source AS _rq_row FROM main.images AS _rq_source;
COMMENT ON VIEW $private._rq_images IS 'Internal: images, under private names.';
COMMENT ON COLUMN $private._rq_images._rq_id IS 'The image_id.';
COMMENT ON COLUMN $private._rq_images._rq_row IS 'The whole row.';

CREATE MACRO region(id) AS (
    SELECT CASE WHEN _rq_alone AND _rq_found.region_id IS NOT NULL THEN _rq_found ELSE _rq_fail('no region has the id ' || id) END
    FROM (SELECT any_value(_rq_row) AS _rq_found FROM $private._rq_regions WHERE _rq_id = id), $private._rq_alone
);
COMMENT ON MACRO region IS 'The row of regions with this id, as a struct. An unknown id is an error.';

CREATE MACRO image(id) AS (
    SELECT CASE WHEN _rq_alone AND _rq_found.image_id IS NOT NULL THEN _rq_found ELSE _rq_fail('no image has the id ' || id) END
    FROM (SELECT any_value(_rq_row) AS _rq_found FROM $private._rq_images WHERE _rq_id = id), $private._rq_alone
);
COMMENT ON MACRO image IS 'The row of images with this id, as a struct. An unknown id is an error.';

CREATE MACRO _rq_within(name, most, difference) AS CASE
    WHEN most IS NULL THEN true
    WHEN most < 0 OR isnan(most::DOUBLE) THEN _rq_fail(name || ' must be 0 or more, not ' || most)
    ELSE difference <= most
END;
COMMENT ON MACRO _rq_within IS 'Internal: whether a difference passes an optional threshold.';

CREATE MACRO similar_regions(
    id, k := 20, color := $color_weight, texture := $texture_weight, area := $area_weight, centroid := $centroid_weight,
    max_area_diff := NULL, max_centroid_dist := NULL
) AS TABLE
WITH _rq_best AS (
    SELECT _rq_id AS _rq_region, _rq_row.image_id AS _rq_image,
        region_dist(_rq_row, _rq_query, color := color, texture := texture, area := area, centroid := centroid)
            AS _rq_distance
    FROM $private._rq_regions, (SELECT region(id) AS _rq_query)
    WHERE _rq_query IS NOT NULL
        AND _rq_within('max_area_diff', max_area_diff, abs(_rq_row.area - _rq_query.area))
        AND _rq_within('max_centroid_dist', max_centroid_dist, _rq_apart(_rq_row, _rq_query))
    ORDER BY _rq_distance, _rq_region LIMIT k
)
SELECT _rq_region AS region_id, _rq_image AS image_id, _rq_row.path AS path, _rq_distance AS distance
FROM _rq_best LEFT JOIN $private._rq_images ON _rq_id = _rq_image
ORDER BY _rq_distance, _rq_region;
COMMENT ON MACRO TABLE similar_regions IS 'The k regions nearest to a region by region_dist, itself included, as (region_id, image_id, path, distance). The thresholds leave out regions too different in area or position.';

CREATE MACRO similar_images(
    id, k := 20, color := $graph_color, texture := $graph_texture, layout := $graph_layout, candidates := NULL
) AS TABLE
WITH _rq_query AS (SELECT image(id).graph AS _rq_graph),
_rq_first AS (
    SELECT _rq_id AS _rq_chosen FROM $private._rq_images, _rq_query WHERE candidates IS NOT NULL
    ORDER BY graph_dist(_rq_row.graph, _rq_graph, color := color, texture := texture, layout := 0), _rq_id
    LIMIT coalesce(candidates, 0)
),
_rq_best AS (
    SELECT _rq_id, _rq_row.path AS _rq_path,
        graph_dist(_rq_row.graph, _rq_graph, color := color, texture := texture, layout := layout) AS _rq_distance
    FROM $private._rq_images, _rq_query
    WHERE _rq_graph IS NOT NULL AND (candidates IS NULL OR _rq_id IN (FROM _rq_first))
    ORDER BY _rq_distance, _rq_id LIMIT k
)
SELECT _rq_id AS image_id, _rq_path AS path, _rq_distance AS distance FROM _rq_best ORDER BY _rq_distance, _rq_id;
COMMENT ON MACRO TABLE similar_images IS 'The k images nearest to an image by graph_dist, itself included, as (image_id, path, distance). With candidates, only that many of the best by appearance are ranked with layout.';
