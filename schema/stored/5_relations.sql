-- A relation is a chain of ANDs, and most of its links compare a value of a with a value of b. DuckDB works those values out
-- once a row and tests them inside its hash join. Any other link has it fetch both rows, for each pair that is left.

-- As in _rq_meaning_in, a row need not have the field.
CREATE MACRO _rq_frame(region) AS TRY_CAST(struct_extract(
    region, coalesce(nullif(regexp_extract(typeof(region), '[( ]((?:regionsql_)?tile_frame) STRUCT\(id ', 1), ''), 'label')
) AS STRUCT(id BIGINT, x BIGINT, y BIGINT, width INTEGER, height INTEGER, touching BIGINT[], nearby BIGINT[]));
COMMENT ON MACRO _rq_frame IS 'Internal: the tile_frame in a row, or NULL.';

CREATE MACRO _rq_surface(region) AS coalesce((_rq_frame(region)).id, region.image_id);
COMMENT ON MACRO _rq_surface IS 'Internal: the id of the surface that holds a region''s tile, or else of its image.';

CREATE MACRO _rq_id_in(region) AS struct_extract(region,
    CASE WHEN contains(typeof(region), 'region_id ') THEN 'region_id' ELSE 'label' END
);
COMMENT ON MACRO _rq_id_in IS 'Internal: the region_id in a row that has one.';

-- Regions list only regions, so between a region and an object it is the object that knows. For a row of regions
-- this is a constant, and DuckDB drops all that hangs on it.
CREATE MACRO _rq_may_be_object(region) AS contains(typeof(region), 'object_links STRUCT(');
COMMENT ON MACRO _rq_may_be_object IS 'Internal: whether a row has the fields of an object.';

CREATE MACRO _rq_of_object(region, name) AS struct_extract(region, CASE WHEN _rq_may_be_object(region) THEN name ELSE 'label' END);
COMMENT ON MACRO _rq_of_object IS 'Internal: a field of a row that may be an object, or else its label.';

CREATE MACRO _rq_links(region) AS
    TRY_CAST(_rq_of_object(region, 'object_links') AS STRUCT(encloses INTEGER[], encloses_across BIGINT[], enclosed_across BIGINT[]));
COMMENT ON MACRO _rq_links IS 'Internal: the object_links in a row, or NULL.';

CREATE MACRO _rq_lists(region, members, member) AS _rq_may_be_object(region) AND coalesce(list_contains(members, member), false);
COMMENT ON MACRO _rq_lists IS 'Internal: whether a row is an object, one of whose lists has a label or an id.';

CREATE MACRO _rq_within_one(a, b) AS list_contains(a.enclosed_by, b.label) OR _rq_lists(b, (_rq_links(b)).encloses, a.label);
COMMENT ON MACRO _rq_within_one IS 'Internal: inside, for two rows of one image.';

CREATE MACRO _rq_within_across(a, b) AS
    _rq_lists(a, (_rq_links(a)).enclosed_across, _rq_id_in(b)) OR _rq_lists(b, (_rq_links(b)).encloses_across, _rq_id_in(a));
COMMENT ON MACRO _rq_within_across IS 'Internal: inside, for rows of two tiles.';

CREATE MACRO _rq_room(a, b) AS CASE WHEN _rq_may_be_object(a) OR _rq_may_be_object(b) THEN _rq_surface(a) ELSE a.image_id END;
COMMENT ON MACRO _rq_room IS 'Internal: what a must share with b to be inside it. Only an object reaches across tiles.';

CREATE MACRO inside(a, b) AS _rq_room(a, b) = _rq_room(b, a)
    AND CASE WHEN a.label + b.label IS NULL THEN NULL WHEN a.image_id = b.image_id THEN _rq_within_one(a, b) ELSE _rq_within_across(a, b) END;
COMMENT ON MACRO inside IS 'True when every path from a to the edge of the image crosses b. If either is an object: when b is the larger, and nine tenths of a lie in b or its holes.';

CREATE MACRO _rq_overhang(region) AS CASE WHEN _rq_may_be_object(region)
    THEN (_rq_frame(region)).height * (_rq_of_object(region, 'ymax') - _rq_of_object(region, 'ymin')) ELSE 0
END;
COMMENT ON MACRO _rq_overhang IS 'Internal: how far a row may reach above or below its tile, in pixels.';

-- Regions of two tiles meet only if the rows of their tiles do, which rules out most pairs on a large surface.
CREATE MACRO _rq_starts_by_end(a, b, a_margin, b_margin) AS
    coalesce((_rq_frame(a)).y - a_margin, '-infinity'::DOUBLE)
    <= coalesce((_rq_frame(b)).y + (_rq_frame(b)).height + b_margin, 'infinity'::DOUBLE);
COMMENT ON MACRO _rq_starts_by_end IS 'Internal: false if the tile of a starts below the end of that of b, by more than the margins.';

CREATE MACRO _rq_meet(a, b, a_margin, b_margin, labels, ids_across, b_labels, b_ids_across) AS _rq_surface(a) = _rq_surface(b)
    AND _rq_starts_by_end(a, b, a_margin, b_margin) AND _rq_starts_by_end(b, a, b_margin, a_margin)
    AND CASE
        WHEN b.label IS NULL THEN NULL
        WHEN a.image_id = b.image_id THEN list_contains(labels, b.label) OR _rq_lists(b, TRY_CAST(b_labels AS INTEGER[]), a.label)
        ELSE list_contains(ids_across, _rq_id_in(b)) OR _rq_lists(b, b_ids_across, _rq_id_in(a))
    END;
COMMENT ON MACRO _rq_meet IS 'Internal: whether b is among those that a lists: by label in its own image, and by id in other tiles.';

CREATE MACRO touches(a, b) AS _rq_meet(
    a, b, _rq_overhang(a), _rq_overhang(b), a.neighbors, (_rq_frame(a)).touching, _rq_of_object(b, 'neighbors'), (_rq_frame(b)).touching
);
COMMENT ON MACRO touches IS 'True when a and b share a border, or overlap. Like near and the directions, it reaches across the tiles of a raster.';

CREATE MACRO _rq_reach(region) AS greatest((_rq_frame(region)).width, (_rq_frame(region)).height) * $near + _rq_overhang(region);
COMMENT ON MACRO _rq_reach IS 'Internal: how far near reaches from a region''s tile, in pixels.';

CREATE MACRO near(a, b) AS _rq_meet(
    a, b, _rq_reach(a), _rq_reach(b), a.nearby, (_rq_frame(a)).nearby, _rq_of_object(b, 'nearby'), (_rq_frame(b)).nearby
);
COMMENT ON MACRO near IS 'True when a and b are two regions that come within a tenth of the image''s long side of each other, both across and down.';

CREATE MACRO _rq_x(region, fraction) AS coalesce((_rq_frame(region)).x, 0) + coalesce((_rq_frame(region)).width, 1) * fraction;
COMMENT ON MACRO _rq_x IS 'Internal: a fraction of a tile''s width as a place on its surface. In any other image it stays as it is.';

CREATE MACRO _rq_y(region, fraction) AS coalesce((_rq_frame(region)).y, 0) + coalesce((_rq_frame(region)).height, 1) * fraction;
COMMENT ON MACRO _rq_y IS 'Internal: _rq_x, for a fraction of the height.';

CREATE MACRO _rq_side_by_side(a, b) AS _rq_surface(a) = _rq_surface(b)
    AND (a.image_id != b.image_id OR NOT (_rq_within_one(a, b) OR _rq_within_one(b, a)))
    AND NOT (_rq_within_across(a, b) OR _rq_within_across(b, a));
COMMENT ON MACRO _rq_side_by_side IS 'Internal: whether two regions share an image or a surface, and neither is inside the other.';

-- A region's body is its box, cut down to its centroid plus or minus its spread. So a mast or a
-- tree that reaches the top of the frame does not lift the whole ground with it.
CREATE MACRO above(a, b) AS _rq_side_by_side(a, b)
    AND _rq_y(a, a.cy) < _rq_y(b, greatest(b.ymin, b.cy - b.spread_y) - 1e-7)
    AND _rq_y(b, b.cy) > _rq_y(a, least(a.ymax, a.cy + a.spread_y) + 1e-7);
COMMENT ON MACRO above IS 'True when a''s centre is higher than b''s body and b''s centre is lower than a''s body. A body is the box without its thin limbs.';

CREATE MACRO below(a, b) AS above(b, a);
COMMENT ON MACRO below IS 'True when b is above a.';

CREATE MACRO left_of(a, b) AS _rq_side_by_side(a, b)
    AND _rq_x(a, a.cx) < _rq_x(b, greatest(b.xmin, b.cx - b.spread_x) - 1e-7)
    AND _rq_x(b, b.cx) > _rq_x(a, least(a.xmax, a.cx + a.spread_x) + 1e-7);
COMMENT ON MACRO left_of IS 'True when a''s centre is left of b''s body and b''s centre is right of a''s body.';

CREATE MACRO right_of(a, b) AS left_of(b, a);
COMMENT ON MACRO right_of IS 'True when b is left of a.';
