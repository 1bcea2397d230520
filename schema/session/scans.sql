-- On kernels, a full scan is faster than the stored macros' filter and refine.
-- _rq_table(library, name) gives the full name of one of the library's tables.

CREATE MACRO _rq_use_this_library_first_similar_regions(library, id, k, $weight_names, max_area_diff, max_centroid_dist) AS TABLE
WITH _rq_wanted AS MATERIALIZED (
    SELECT $query_fields FROM (SELECT _rq_use_this_library_first_region(library, id) AS _rq_q) WHERE _rq_q.area IS NOT NULL
),
_rq_best AS (
    SELECT _rq_id, _rq_image, region_dist($row_struct, $query_struct, $weight_arguments) AS _rq_distance
    FROM (SELECT _rq_t.region_id AS _rq_id, _rq_t.image_id AS _rq_image, $row_fields FROM query_table(_rq_table(library, 'regions')) AS _rq_t),
        _rq_wanted
    WHERE _rq_within('max_area_diff', max_area_diff, abs(_rq_row_area - _rq_query_area)) AND _rq_within(
        'max_centroid_dist', max_centroid_dist,
        _rq_apart({cx: _rq_row_cx, cy: _rq_row_cy}, {cx: _rq_query_cx, cy: _rq_query_cy})
    )
    ORDER BY _rq_distance, _rq_id LIMIT k
)
SELECT _rq_id AS region_id, _rq_image AS image_id, _rq_t.path, _rq_distance AS distance
FROM _rq_best LEFT JOIN query_table(_rq_table(library, 'images')) AS _rq_t ON _rq_t.image_id = _rq_image
WHERE _rq_distance IS NOT NULL
ORDER BY _rq_distance, _rq_id;

CREATE MACRO _rq_use_this_library_first_similar_images(library, id, k, color, texture, layout, candidates, meaning) AS TABLE
WITH _rq_wanted AS MATERIALIZED (
    SELECT _rq_i.graph AS _rq_q, _rq_meaning_in(_rq_i, 'scene_meaning', 'image_id') AS _rq_m
    FROM (SELECT _rq_use_this_library_first_image(library, id) AS _rq_i)
),
_rq_all AS NOT MATERIALIZED (
    SELECT _rq_t.image_id AS _rq_id, _rq_t.path AS _rq_path, _rq_t.graph AS _rq_graph, _rq_q,
        _rq_weighted('meaning', meaning, _rq_meaning_dist(_rq_meaning_in(_rq_t, 'scene_meaning', 'image_id'), _rq_m, 0)) AS _rq_term
    FROM query_table(_rq_table(library, 'images')) AS _rq_t, _rq_wanted WHERE _rq_q IS NOT NULL
),
_rq_chosen AS (
    FROM _rq_all WHERE candidates IS NULL
    UNION ALL (
        FROM _rq_all WHERE candidates IS NOT NULL
        ORDER BY graph_dist(_rq_graph, _rq_q, color := color, texture := texture, layout := 0) + _rq_term, _rq_id LIMIT candidates
    )
)
FROM (
    SELECT _rq_id AS image_id, _rq_path AS path,
        graph_dist(_rq_graph, _rq_q, color := color, texture := texture, layout := layout) + _rq_term AS distance
    FROM _rq_chosen ORDER BY 3, 1 LIMIT k
) AS _rq_best WHERE _rq_best.distance IS NOT NULL ORDER BY 3, 1;
