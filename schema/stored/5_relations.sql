-- A region's body is its box, cut down to its centroid plus or minus its spread. So a mast or a
-- tree that reaches the top of the frame does not lift the whole ground with it.

CREATE MACRO _rq_before(a_center, a_spread, a_max, b_center, b_spread, b_min) AS
    a_center < greatest(b_min, b_center - b_spread) - 1e-7 AND b_center > least(a_max, a_center + a_spread) + 1e-7;
COMMENT ON MACRO _rq_before IS 'Internal: on one axis, whether each centre lies beyond the other region''s body, a first.';

-- As in _rq_meaning_in, a row need not have the field.
CREATE MACRO _rq_frame(region) AS TRY_CAST(struct_extract(
    region, coalesce(nullif(regexp_extract(typeof(region), '[( ]((?:regionsql_)?tile_frame) STRUCT\(id ', 1), ''), 'label')
) AS STRUCT(id BIGINT, x BIGINT, y BIGINT, width INTEGER, height INTEGER, touching BIGINT[], nearby BIGINT[]));
COMMENT ON MACRO _rq_frame IS 'Internal: the tile_frame in a row, or NULL.';

-- The plain equality lets DuckDB join on it. The CASE keeps NULL in giving NULL out.
CREATE MACRO _rq_together(a, b, within, across) AS
    coalesce((_rq_frame(a)).id, a.image_id) = coalesce((_rq_frame(b)).id, b.image_id)
    AND CASE WHEN a.label + b.label IS NULL THEN NULL WHEN a.image_id = b.image_id THEN within ELSE across END;
COMMENT ON MACRO _rq_together IS 'Internal: one condition for two regions of one image, and another for those of two tiles of one surface.';

CREATE MACRO _rq_before_across(a_start, a_size, a_center, a_spread, a_max, b_start, b_size, b_center, b_spread, b_min) AS
    a_start + a_size * a_center < b_start + b_size * greatest(b_min, b_center - b_spread) - 1e-4
    AND b_start + b_size * b_center > a_start + a_size * least(a_max, a_center + a_spread) + 1e-4;
COMMENT ON MACRO _rq_before_across IS 'Internal: _rq_before, in the pixels of a surface.';

CREATE MACRO _rq_id_in(region) AS struct_extract(region,
    CASE WHEN contains(typeof(region), 'region_id ') THEN 'region_id' ELSE 'label' END
);
COMMENT ON MACRO _rq_id_in IS 'Internal: the region_id in a row that has one.';

CREATE MACRO inside(a, b) AS _rq_together(a, b, list_contains(a.enclosed_by, b.label), false);
COMMENT ON MACRO inside IS 'True when every path from a to the edge of the image crosses b.';

CREATE MACRO touches(a, b) AS _rq_together(a, b, list_contains(a.neighbors, b.label), list_contains((_rq_frame(a)).touching, _rq_id_in(b)));
COMMENT ON MACRO touches IS 'True when a and b share a border. Like near and the directions, it reaches across the tiles of a raster.';

CREATE MACRO near(a, b) AS _rq_together(a, b, list_contains(a.nearby, b.label), list_contains((_rq_frame(a)).nearby, _rq_id_in(b)));
COMMENT ON MACRO near IS 'True when a and b are two regions that come within a tenth of the image''s long side of each other, both across and down.';

CREATE MACRO _rq_side_by_side(a, b, holds, across) AS
    _rq_together(a, b, holds AND NOT list_contains(a.enclosed_by, b.label) AND NOT list_contains(b.enclosed_by, a.label), across);
COMMENT ON MACRO _rq_side_by_side IS 'Internal: as _rq_together, where neither is inside the other.';

CREATE MACRO above(a, b) AS _rq_side_by_side(a, b, _rq_before(a.cy, a.spread_y, a.ymax, b.cy, b.spread_y, b.ymin), _rq_before_across(
    (_rq_frame(a)).y, (_rq_frame(a)).height, a.cy, a.spread_y, a.ymax, (_rq_frame(b)).y, (_rq_frame(b)).height, b.cy, b.spread_y, b.ymin
));
COMMENT ON MACRO above IS 'True when a''s centre is higher than b''s body and b''s centre is lower than a''s body. A body is the box without its thin limbs.';

CREATE MACRO below(a, b) AS above(b, a);
COMMENT ON MACRO below IS 'True when b is above a.';

CREATE MACRO left_of(a, b) AS _rq_side_by_side(a, b, _rq_before(a.cx, a.spread_x, a.xmax, b.cx, b.spread_x, b.xmin), _rq_before_across(
    (_rq_frame(a)).x, (_rq_frame(a)).width, a.cx, a.spread_x, a.xmax, (_rq_frame(b)).x, (_rq_frame(b)).width, b.cx, b.spread_x, b.xmin
));
COMMENT ON MACRO left_of IS 'True when a''s centre is left of b''s body and b''s centre is right of a''s body.';

CREATE MACRO right_of(a, b) AS left_of(b, a);
COMMENT ON MACRO right_of IS 'True when b is left of a.';
