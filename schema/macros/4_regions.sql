CREATE MACRO _rq_weighted(name, weight, term) AS CASE
    WHEN weight < 0 OR NOT isfinite(weight::DOUBLE)
        THEN _rq_fail('the ' || name || ' weight must be a number, 0 or more, not ' || weight)
    WHEN weight = 0 THEN 0
    ELSE weight::DOUBLE * term
END;
COMMENT ON MACRO _rq_weighted IS 'Internal: a term times its weight. A term of weight 0 is not computed.';

CREATE MACRO _rq_apart(a, b) AS sqrt((a.cx - b.cx) * (a.cx - b.cx) + (a.cy - b.cy) * (a.cy - b.cy));
COMMENT ON MACRO _rq_apart IS 'Internal: the distance between two regions'' centroids, in fractions of their images.';

CREATE MACRO region_dist(
    a, b, color := $color_weight, texture := $texture_weight, area := $area_weight, centroid := $centroid_weight
) AS
    CASE WHEN a.area + b.area IS NOT NULL THEN
        _rq_weighted('color', color, adcs_dist(a.adcs, b.adcs))
        + _rq_weighted('texture', texture, texture_dist(a.texture, b.texture))
        + _rq_weighted('area', area, abs(a.area - b.area) / $area_scale)
        + _rq_weighted('centroid', centroid, _rq_apart(a, b))
    END;
COMMENT ON MACRO region_dist IS 'The weighted sum of the differences between two region rows. Each is about 0.4 between unrelated regions, so equal weights have equal say.';

-- The next two sum to a bound of region_dist from below, and cost far less. A value that was built
-- by hand has no sketch, so its bound is 0 and it is always scored.
CREATE MACRO _rq_color_bound(a_sketch, b_sketch, color) AS
    CASE WHEN color > 0 THEN color * (coalesce(list_distance(a_sketch, b_sketch), 0) - $sketch_slack) ELSE 0 END;
COMMENT ON MACRO _rq_color_bound IS 'Internal: never more than the colour term of region_dist.';

CREATE MACRO _rq_other_cues(a, b, texture, area, centroid) AS
    CASE WHEN texture > 0
        THEN texture * (list_distance(a.texture.cues::FLOAT[], b.texture.cues::FLOAT[]) / $texture_steps - 1e-5) ELSE 0
    END
    + CASE WHEN area > 0 THEN area * (abs(a.area - b.area) / $area_scale - 1e-9) ELSE 0 END
    + CASE WHEN centroid > 0 THEN centroid * (_rq_apart(a, b) - 1e-9) ELSE 0 END;
COMMENT ON MACRO _rq_other_cues IS 'Internal: the other terms of region_dist, less a hair for rounding.';
