-- The macros that read tables. DuckDB looks up a macro's tables in the caller's catalog, so these
-- read views in a schema whose name only this library has: from elsewhere they fail, and the name
-- says what to do. The views' private column names keep the macros hygienic.

CREATE SCHEMA $private;

CREATE VIEW $private._rq_alone AS
SELECT CASE WHEN count(*) = 1 THEN true
    ELSE error('two copies of this library are attached, and its macros cannot tell them apart: DETACH one')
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
    SELECT CASE WHEN (FROM $private._rq_alone) AND id IS NOT NULL THEN coalesce(
        (SELECT _rq_row FROM $private._rq_regions WHERE _rq_id = id), error('no region has the id ' || id)
    ) END
);
COMMENT ON MACRO region IS 'The row of regions with this id, as a struct. An unknown id is an error.';

CREATE MACRO image(id) AS (
    SELECT CASE WHEN (FROM $private._rq_alone) AND id IS NOT NULL THEN coalesce(
        (SELECT _rq_row FROM $private._rq_images WHERE _rq_id = id), error('no image has the id ' || id)
    ) END
);
COMMENT ON MACRO image IS 'The row of images with this id, as a struct. An unknown id is an error.';

CREATE MACRO _rq_within(name, most, difference) AS CASE
    WHEN most IS NULL THEN true
    WHEN most < 0 OR isnan(most::DOUBLE) THEN error(name || ' must be 0 or more, not ' || most)
    ELSE difference <= most
END;
COMMENT ON MACRO _rq_within IS 'Internal: whether a difference passes an optional threshold.';

CREATE MACRO similar_regions(
    id, k := 20, color := $color_weight, area := $area_weight, centroid := $centroid_weight,
    max_area_diff := NULL, max_centroid_dist := NULL
) AS TABLE
WITH _rq_best AS (
    SELECT _rq_id AS _rq_region, _rq_row.image_id AS _rq_image,
        region_dist(_rq_row, _rq_query, color := color, area := area, centroid := centroid) AS _rq_distance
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
