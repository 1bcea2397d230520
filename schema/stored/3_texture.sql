CREATE MACRO _rq_bytes_dist(name, size, xs, ys) AS list_transform([{xs: xs, ys: ys}], lambda _rq_b: CASE
    WHEN _rq_b.xs IS NULL OR _rq_b.ys IS NULL THEN NULL
    WHEN len(_rq_b.xs) != size OR len(_rq_b.ys) != size OR list_count(_rq_b.xs) + list_count(_rq_b.ys) != 2 * size
        THEN _rq_fail('malformed ' || name || ' must hold ' || size || ' numbers')
    ELSE list_distance(_rq_b.xs::DOUBLE[], _rq_b.ys::DOUBLE[])
END)[1];
COMMENT ON MACRO _rq_bytes_dist IS 'Internal: the Euclidean distance between two lists of a known length.';

CREATE MACRO _rq_mcm_dist(a, b) AS _rq_bytes_dist('texture value: mcm', $mcm_size, a.mcm, b.mcm) / $mcm_steps;
COMMENT ON MACRO _rq_mcm_dist IS 'Internal: mcm_dist.';

CREATE MACRO mcm_dist(a, b) AS _rq_mcm_dist(a, b);
COMMENT ON MACRO mcm_dist IS 'The distance between the motif co-occurrence matrices of two texture values, on square roots: 0 to 1.41.';

CREATE MACRO _rq_texture_dist(a, b) AS _rq_bytes_dist('texture value: cues', $cues, a.cues, b.cues) / $texture_steps;
COMMENT ON MACRO _rq_texture_dist IS 'Internal: texture_dist.';

CREATE MACRO texture_dist(a, b) AS _rq_texture_dist(a, b);
COMMENT ON MACRO texture_dist IS 'The distance between two texture values on every cue, at three scales. Unrelated regions are about 0.4 apart.';
