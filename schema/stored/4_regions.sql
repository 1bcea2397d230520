CREATE MACRO _rq_weighted(name, weight, term) AS CASE
    WHEN weight < 0 OR NOT isfinite(weight::DOUBLE)
        THEN _rq_fail('the ' || name || ' weight must be a number, 0 or more, not ' || weight)
    WHEN weight = 0 THEN 0
    ELSE weight::DOUBLE * term
END;
COMMENT ON MACRO _rq_weighted IS 'Internal: a term times its weight. A term of weight 0 is not computed.';

CREATE MACRO _rq_apart(a, b) AS sqrt((a.cx - b.cx) * (a.cx - b.cx) + (a.cy - b.cy) * (a.cy - b.cy));
COMMENT ON MACRO _rq_apart IS 'Internal: the distance between two regions'' centroids, in fractions of their images.';

-- macros/cue_sql.py makes the parameters and the terms from the list of cues.
CREATE MACRO region_dist(a, b, $weight_parameters) AS CASE WHEN a.area + b.area IS NOT NULL THEN $weighted_terms END;
COMMENT ON MACRO region_dist IS 'The weighted sum of the differences between two region rows. Each is about 0.4 between unrelated regions, so equal weights have equal say. NULL if just one of them is embedded, unless meaning is 0. Spectra that do not compare, as of a raster and a photo, count as 1 apart.';

CREATE MACRO _rq_within(name, most, difference) AS CASE
    WHEN most IS NULL THEN true
    WHEN most < 0 OR isnan(most::DOUBLE) THEN _rq_fail(name || ' must be 0 or more, not ' || most)
    ELSE difference <= most
END;
COMMENT ON MACRO _rq_within IS 'Internal: whether a difference passes an optional threshold.';
