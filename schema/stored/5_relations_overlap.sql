CREATE MACRO _rq_runs(region) AS {
    mask: TRY_CAST(_rq_of_object(region, 'object_mask') AS STRUCT(x BIGINT, y BIGINT, width INTEGER, pixels BIGINT, edges INTEGER[])),
    x: coalesce((_rq_frame(region)).x, 0),
    y: coalesce((_rq_frame(region)).y, 0)
};
COMMENT ON MACRO _rq_runs IS 'Internal: an object''s mask, and the corner of its tile.';

CREATE MACRO _rq_edges_on_surface(runs) AS list_transform(runs.mask.edges, lambda _rq_edge:
    (runs.y + runs.mask.y + _rq_edge // (runs.mask.width + 1)) * 4294967296 + runs.x + runs.mask.x + _rq_edge % (runs.mask.width + 1)
);
COMMENT ON MACRO _rq_edges_on_surface IS 'Internal: where the runs start and end, counted along rows that all objects of a surface share.';

-- Put the edges of both in order. From each odd one to the next lie the pixels that just one of the two holds.
-- The pair is a list, since DuckDB 1.4 loses the names of such a struct in a correlated subquery.
CREATE MACRO _rq_iou(a, b) AS list_transform([[a, b]], lambda _rq_p: list_transform(
    [list_sum(list_transform(
        list_sort(_rq_edges_on_surface(_rq_p[1]) || _rq_edges_on_surface(_rq_p[2])),
        lambda _rq_place, _rq_nth: CASE WHEN _rq_nth % 2 = 0 THEN _rq_place ELSE -_rq_place END
    ))::BIGINT],
    lambda _rq_apart: (_rq_p[1].mask.pixels + _rq_p[2].mask.pixels - _rq_apart) / (_rq_p[1].mask.pixels + _rq_p[2].mask.pixels + _rq_apart)
)[1])[1];
COMMENT ON MACRO _rq_iou IS 'Internal: iou, between two values of _rq_runs.';

CREATE MACRO iou(a, b) AS CASE
    WHEN a.label + b.label IS NULL THEN NULL
    WHEN least(a.label, b.label) < $object_labels OR NOT (_rq_may_be_object(a) AND _rq_may_be_object(b))
        THEN _rq_fail('iou takes two whole rows of objects')
    WHEN _rq_surface(a) = _rq_surface(b)
        AND _rq_x(a, a.xmin) < _rq_x(b, b.xmax) AND _rq_x(b, b.xmin) < _rq_x(a, a.xmax)
        AND _rq_y(a, a.ymin) < _rq_y(b, b.ymax) AND _rq_y(b, b.ymin) < _rq_y(a, a.ymax)
        THEN _rq_iou(_rq_runs(a), _rq_runs(b))
    ELSE 0
END;
COMMENT ON MACRO iou IS 'The overlap of two objects'' masks: the pixels that both hold, over those that either does. 0 for objects of two photos.';
