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

CREATE MACRO peano_index(x, y, motif := 0, depth := 31) AS list_transform(
    [{x: x::BIGINT, y: y::BIGINT, whole: x % 1 = 0 AND y % 1 = 0, motif: motif::BIGINT, depth: depth::BIGINT}],
    lambda _rq_p: CASE
        WHEN (_rq_p.x | _rq_p.y | _rq_p.motif | _rq_p.depth) IS NULL THEN NULL
        WHEN _rq_p.motif NOT BETWEEN 0 AND 11 THEN _rq_fail('motif must be 0 to 11, not ' || _rq_p.motif)
        WHEN _rq_p.depth NOT BETWEEN 1 AND 31 THEN _rq_fail('depth must be 1 to 31, not ' || _rq_p.depth)
        WHEN NOT _rq_p.whole OR (_rq_p.x | _rq_p.y) >> _rq_p.depth != 0
            THEN _rq_fail('x and y must be whole numbers from 0 to ' || ((1::BIGINT << _rq_p.depth) - 1))
        ELSE list_sum(list_transform(range(_rq_p.depth), lambda _rq_bit:
            -- Four digits a motif: the step at which it visits each cell.
            substr('$motif_steps', 4 * _rq_p.motif + ((_rq_p.x >> _rq_bit) & 1) + 2 * ((_rq_p.y >> _rq_bit) & 1) + 1, 1)::BIGINT
            << (2 * _rq_bit)
        ))::BIGINT
    END
)[1];
COMMENT ON MACRO peano_index IS 'The place of the cell (x, y) on the Peano curve that repeats a motif, 0 to 11, over a grid of 2^depth cells a side. Motif 0 is the Z.';
