-- Each step parts the halves of every run of bits. Its mask has `shift` ones and `shift` zeros in turn.
CREATE MACRO _rq_spread(number) AS list_reduce([16, 8, 4, 2, 1]::BIGINT[], lambda _rq_bits, _rq_shift:
    (_rq_bits | (_rq_bits << _rq_shift)) & (9223372036854775807 // ((1 << _rq_shift) + 1) * 2 + 1), number
);
COMMENT ON MACRO _rq_spread IS 'Internal: the number whose digits in base 4 are the 31 bits of another.';

-- Every order of the four cells is affine: a cell's step is the first cell's, XOR one change for its x and one for its y.
-- So all the digits of an index are worked out at once.
CREATE MACRO _rq_peano(x, y, depth, first_step, right_step, lower_step) AS xor(
    ((1::BIGINT << (2 * depth)) - 1) // 3 * first_step,
    xor(_rq_spread(x) * xor(first_step, right_step), _rq_spread(y) * xor(first_step, lower_step))
);
COMMENT ON MACRO _rq_peano IS 'Internal: peano_index, given the steps at which the motif visits three of its cells.';

CREATE MACRO _rq_step(motif, cell) AS (string_split('$motif_steps', '')::BIGINT[])[4 * motif + cell + 1];
COMMENT ON MACRO _rq_step IS 'Internal: the step at which a motif visits a cell. The cells are 0 1 over 2 3.';

CREATE MACRO peano_index(x, y, motif := 0, depth := 31) AS list_transform(
    [{x: x::BIGINT, y: y::BIGINT, whole: x % 1 = 0 AND y % 1 = 0, motif: motif::BIGINT, depth: depth::BIGINT}],
    lambda _rq_p: CASE
        WHEN (_rq_p.x | _rq_p.y | _rq_p.motif | _rq_p.depth) IS NULL THEN NULL
        WHEN _rq_p.motif NOT BETWEEN 0 AND 11 THEN _rq_fail('motif must be 0 to 11, not ' || _rq_p.motif)
        WHEN _rq_p.depth NOT BETWEEN 1 AND 31 THEN _rq_fail('depth must be 1 to 31, not ' || _rq_p.depth)
        WHEN NOT _rq_p.whole OR (_rq_p.x | _rq_p.y) >> _rq_p.depth != 0
            THEN _rq_fail('x and y must be whole numbers from 0 to ' || ((1::BIGINT << _rq_p.depth) - 1))
        ELSE _rq_peano(_rq_p.x, _rq_p.y, _rq_p.depth, _rq_step(_rq_p.motif, 0), _rq_step(_rq_p.motif, 1), _rq_step(_rq_p.motif, 2))
    END
)[1];
COMMENT ON MACRO peano_index IS 'The place of the cell (x, y) on the Peano curve that repeats a motif, 0 to 11, over a grid of 2^depth cells a side. Motif 0 is the Z.';
