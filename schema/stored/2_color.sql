-- Macros are not hygienic, and a lambda cannot hold a subquery such as region(42). So arguments are
-- bound first, through a one-element list, and every name of our own starts with _rq_.

CREATE MACRO _rq_rgb(color) AS list_transform(
    list_transform([color::VARCHAR], lambda _rq_typed: {
        typed: _rq_typed,
        digits: CASE
            WHEN regexp_full_match(_rq_typed, '(?i)\s*#?[0-9a-f]{6}\s*')
                THEN regexp_extract(_rq_typed, '\w{6}')
            WHEN regexp_full_match(_rq_typed, '(?i)\s*#[0-9a-f]{3}\s*')
                THEN regexp_replace(regexp_extract(_rq_typed, '\w{3}'), '(.)', '\1\1', 'g')
            ELSE left(split_part(_rq_css_colors(), ' ' || replace(lower(_rq_typed), ' ', '') || ':', 2), 6)
        END
    }),
    lambda _rq_c: CASE
        WHEN _rq_c.typed IS NULL THEN NULL
        WHEN _rq_c.digits = ''
            THEN _rq_fail('unknown color ''' || _rq_c.typed || ''': use #rrggbb, #rgb or a CSS color name')
        ELSE list_transform([1, 3, 5], lambda _rq_i: ('0x' || substr(_rq_c.digits, _rq_i, 2))::INTEGER / 255)
    END
)[1];
COMMENT ON MACRO _rq_rgb IS 'Internal: a typed colour as sRGB values from 0 to 1.';

CREATE MACRO _rq_luv(color) AS list_transform(
    list_transform(
        list_transform(
            [list_transform(_rq_rgb(color), lambda _rq_c:
                CASE WHEN _rq_c > 0.04045 THEN pow((_rq_c + 0.055) / 1.055, 2.4) ELSE _rq_c / 12.92 END)],
            lambda _rq_c: list_transform($rgb_to_xyz, lambda _rq_row: list_dot_product(_rq_row, _rq_c))
        ),
        lambda _rq_c: {
            l: CASE WHEN _rq_c[2] > 8 / $kappa THEN 116 * cbrt(_rq_c[2]) - 16 ELSE $kappa * _rq_c[2] END,
            u: 4 * _rq_c[1] / (_rq_c[1] + 15 * _rq_c[2] + 3 * _rq_c[3] + 1e-12),
            v: 9 * _rq_c[2] / (_rq_c[1] + 15 * _rq_c[2] + 3 * _rq_c[3] + 1e-12)
        }
    ),
    -- Shades are kept to a tenth, so a flat region is at 0 from the palette of its colour.
    lambda _rq_c: list_transform(
        [_rq_c.l, 13 * _rq_c.l * (_rq_c.u - $white_u), 13 * _rq_c.l * (_rq_c.v - $white_v)],
        lambda _rq_axis: (floor(10 * _rq_axis + 0.5) / 10)::FLOAT
    )
)[1];
COMMENT ON MACRO _rq_luv IS 'Internal: a typed colour as [l, u, v] in CIELUV.';

CREATE MACRO _rq_srgb(l, u, v) AS list_transform(
    list_transform(
        [{
            y: CASE WHEN l > 8 THEN pow((l::DOUBLE + 16) / 116, 3) ELSE l::DOUBLE / $kappa END,
            u: u::DOUBLE / (13 * l::DOUBLE + 1e-6) + $white_u,
            v: v::DOUBLE / (13 * l::DOUBLE + 1e-6) + $white_v
        }],
        lambda _rq_c: list_transform($xyz_to_rgb, lambda _rq_row: least(1, greatest(0, _rq_c.y * (
            _rq_row[1] * 9 * _rq_c.u / (4 * _rq_c.v)
            + _rq_row[2]
            + _rq_row[3] * (12 - 3 * _rq_c.u - 20 * _rq_c.v) / (4 * _rq_c.v)
        ))))
    ),
    lambda _rq_linear: list_transform(_rq_linear, lambda _rq_c: round(255 * CASE
        WHEN _rq_c > 0.0031308 THEN 1.055 * pow(_rq_c, 1 / 2.4) - 0.055 ELSE 12.92 * _rq_c
    END) / 255)
)[1];
COMMENT ON MACRO _rq_srgb IS 'Internal: a CIELUV colour as sRGB values from 0 to 1.';

CREATE MACRO _rq_hex(l, u, v) AS '#' || list_reduce(
    list_transform(_rq_srgb(l, u, v), lambda _rq_c: printf('%02x', round(255 * _rq_c)::INTEGER)),
    lambda _rq_left, _rq_right: _rq_left || _rq_right
);
COMMENT ON MACRO _rq_hex IS 'Internal: a CIELUV colour as #rrggbb.';

CREATE MACRO _rq_cross(xs, ys) AS list_sum(list_transform(xs, lambda _rq_x:
    _rq_x.share * list_sum(list_transform(ys, lambda _rq_y: _rq_y.share * sqrt(
        (_rq_x.l::DOUBLE - _rq_y.l) * (_rq_x.l::DOUBLE - _rq_y.l)
        + (_rq_x.u::DOUBLE - _rq_y.u) * (_rq_x.u::DOUBLE - _rq_y.u)
        + (_rq_x.v::DOUBLE - _rq_y.v) * (_rq_x.v::DOUBLE - _rq_y.v)
    )))
));
COMMENT ON MACRO _rq_cross IS 'Internal: S(X, Y), the mean distance between the shades of two lists.';

CREATE MACRO _rq_sound(shades) AS CASE
    WHEN len(shades) = 0 THEN _rq_fail('malformed adcs value: it has no shades')
    WHEN len(list_filter(shades, lambda _rq_s: isfinite(_rq_s.l + _rq_s.u + _rq_s.v + _rq_s.share))) < len(shades)
        THEN _rq_fail('malformed adcs value: a shade holds NULL, NaN or infinity')
    WHEN abs(list_sum(list_transform(shades, lambda _rq_s: CASE WHEN _rq_s.share >= 0 THEN _rq_s.share ELSE 9 END)) - 1)
        > $share_tolerance THEN _rq_fail('malformed adcs value: its shares must not be negative, and must sum to 1')
    ELSE true
END;
COMMENT ON MACRO _rq_sound IS 'Internal: true, or an error that says what is wrong with a list of shades.';

CREATE MACRO _rq_adcs_dist(a, b) AS list_transform(
    list_transform(
        [{xs: a.shades, ys: b.shades, own: a.self + b.self}],
        lambda _rq_p: CASE WHEN _rq_p.own IS NOT NULL AND _rq_sound(_rq_p.xs) AND _rq_sound(_rq_p.ys)
            THEN (2 * _rq_cross(_rq_p.xs, _rq_p.ys) - _rq_p.own) / $gamut_diameter
        END
    ),
    lambda _rq_squared: CASE
        WHEN _rq_squared <= -1e-6 OR NOT isfinite(_rq_squared)
            THEN _rq_fail('malformed adcs value: its self term does not match its shades')
        WHEN _rq_squared < 1e-12 THEN 0
        ELSE sqrt(_rq_squared)
    END
)[1];
COMMENT ON MACRO _rq_adcs_dist IS 'Internal: adcs_dist.';

-- Even when it is called as photos.adcs_dist, its inner macro may be a temporary one that calls a kernel.
CREATE MACRO adcs_dist(a, b) AS _rq_adcs_dist(a, b);
COMMENT ON MACRO adcs_dist IS 'The generalized quadratic distance between two adcs values: 0 for the same shades, and at most 1.41.';

-- udfs/describe/landmarks.py gives the sketch's formula.
CREATE MACRO _rq_signature(shades) AS list_transform(
    list_transform(
        [list_transform($landmarks, lambda _rq_z: list_sum(list_transform(shades, lambda _rq_s:
            _rq_s.share * list_distance(_rq_z, [_rq_s.l, _rq_s.u, _rq_s.v]))))],
        lambda _rq_reach: {
            self: _rq_cross(shades, shades),
            reach: _rq_reach[1],
            phi: list_transform($projection, lambda _rq_row: list_dot_product(_rq_row, _rq_reach || [1]))
        }
    ),
    lambda _rq_k: {
        shades: shades,
        self: _rq_k.self,
        sketch: list_transform(
            _rq_k.phi || [sqrt(abs((2 * _rq_k.reach - _rq_k.self) / $gamut_diameter - list_dot_product(_rq_k.phi, _rq_k.phi)))],
            lambda _rq_axis: round(_rq_axis, 4)::FLOAT
        )
    }
)[1];
COMMENT ON MACRO _rq_signature IS 'Internal: the adcs value of a list of shades.';

CREATE MACRO _rq_palette(colors, shares) AS list_transform(
    list_transform([{colors: colors, shares: shares}], lambda _rq_p: CASE
        WHEN _rq_p.colors IS NULL OR _rq_p.shares IS NULL THEN NULL
        WHEN len(_rq_p.colors) = 0 THEN _rq_fail('a palette needs at least one color')
        WHEN len(_rq_p.colors) > $max_palette THEN _rq_fail('a palette takes at most $max_palette colors')
        WHEN list_count(_rq_p.colors) < len(_rq_p.colors) THEN _rq_fail('a palette''s colors must not hold NULL')
        WHEN len(_rq_p.colors) != len(_rq_p.shares) THEN _rq_fail(
            'a palette of ' || len(_rq_p.colors) || ' colors needs as many shares, not ' || len(_rq_p.shares))
        WHEN len(list_filter(_rq_p.shares, lambda _rq_s: isfinite(_rq_s) AND _rq_s >= 0)) < len(_rq_p.shares)
            OR list_sum(_rq_p.shares) = 0
            THEN _rq_fail('a palette''s shares must be 0 or more, and not all 0: ' || _rq_p.shares::VARCHAR)
        ELSE list_transform(
            list_transform(_rq_p.colors, lambda _rq_color: _rq_luv(_rq_color)),
            lambda _rq_c, _rq_i: {
                l: _rq_c[1], u: _rq_c[2], v: _rq_c[3], share: (_rq_p.shares[_rq_i] / list_sum(_rq_p.shares))::FLOAT
            }
        )
    END),
    lambda _rq_shades: CASE WHEN _rq_shades IS NOT NULL
        THEN _rq_signature(_rq_shades)
    END
)[1];
COMMENT ON MACRO _rq_palette IS 'Internal: palette, on two lists.';

CREATE MACRO _rq_color_list(colors) AS CASE
    WHEN colors IS NULL THEN NULL
    WHEN ends_with(typeof(colors), ']') THEN TRY_CAST(colors AS VARCHAR[])
    ELSE [colors::VARCHAR]
END;
COMMENT ON MACRO _rq_color_list IS 'Internal: one colour or a list of them, as a list.';

CREATE MACRO palette
    (colors) AS _rq_palette(_rq_color_list(colors), list_resize([1::DOUBLE], len(_rq_color_list(colors)), 1)),
    (colors, shares) AS _rq_palette(_rq_color_list(colors), shares::DOUBLE[]);
COMMENT ON MACRO palette IS 'An adcs value from one colour or a list, as hex or CSS names. Shares are relative, and equal unless given.';

CREATE MACRO _rq_term(rgb) AS list_transform(
    list_transform(
        list_transform([rgb], lambda _rq_c: {
            r: _rq_c[1], g: _rq_c[2], b: _rq_c[3], value: list_max(_rq_c), chroma: list_max(_rq_c) - list_min(_rq_c)
        }),
        lambda _rq_c: {
            value: _rq_c.value,
            chroma: _rq_c.chroma,
            saturation: _rq_c.chroma / (_rq_c.value + 1e-9),
            hue: 60 * CASE _rq_c.value
                WHEN _rq_c.r THEN (6 + (_rq_c.g - _rq_c.b) / (_rq_c.chroma + 1e-9)) % 6
                WHEN _rq_c.g THEN 2 + (_rq_c.b - _rq_c.r) / (_rq_c.chroma + 1e-9)
                ELSE 4 + (_rq_c.r - _rq_c.g) / (_rq_c.chroma + 1e-9)
            END
        }
    ),
    lambda _rq_c: CASE
        WHEN _rq_c.value IS NULL THEN NULL
        WHEN _rq_c.value < 0.14 OR _rq_c.value < 0.22 AND _rq_c.chroma < 0.08 THEN 'black'
        WHEN _rq_c.saturation < 0.13 OR _rq_c.chroma < 0.07
            THEN CASE WHEN _rq_c.value > 0.87 THEN 'white' ELSE 'gray' END
        WHEN _rq_c.hue < 14 OR _rq_c.hue >= 342 THEN CASE
            WHEN _rq_c.saturation < 0.55 AND _rq_c.value > 0.7 THEN 'pink'
            WHEN _rq_c.saturation < 0.76 AND _rq_c.value < 0.68 AND _rq_c.hue < 14 THEN 'brown'
            ELSE 'red'
        END
        WHEN _rq_c.hue < 44
            THEN CASE WHEN _rq_c.value > 0.75 AND _rq_c.saturation > 0.5 OR _rq_c.value > 0.92 THEN 'orange' ELSE 'brown' END
        WHEN _rq_c.hue < 68
            THEN CASE WHEN _rq_c.value > 0.68 THEN 'yellow' WHEN _rq_c.hue < 54 THEN 'brown' ELSE 'green' END
        WHEN _rq_c.hue < 172 THEN 'green'
        WHEN _rq_c.hue < 254 THEN 'blue'
        WHEN _rq_c.hue < 305 OR _rq_c.value < 0.62 THEN 'purple'
        ELSE 'pink'
    END
)[1];
COMMENT ON MACRO _rq_term IS 'Internal: color_name, on sRGB values.';

CREATE MACRO _rq_color_name(color) AS _rq_term(_rq_rgb(color));
COMMENT ON MACRO _rq_color_name IS 'Internal: color_name.';

CREATE MACRO color_name(color) AS _rq_color_name(color);
COMMENT ON MACRO color_name IS 'The basic term for a colour: black, gray, white, red, orange, yellow, green, blue, purple, pink or brown.';

CREATE MACRO _rq_share_around(shades, target, reach) AS list_transform(
    [{shades: shades, target: target, reach: reach}],
    lambda _rq_p: CASE
        WHEN _rq_p.shades IS NULL OR _rq_p.target[1] IS NULL OR _rq_p.reach IS NULL THEN NULL
        WHEN _rq_sound(_rq_p.shades) THEN round(list_sum(list_transform(_rq_p.shades, lambda _rq_s: CASE
            -- list_distance would fail on a NULL in any row of the chunk.
            WHEN sqrt((_rq_s.l - _rq_p.target[1]) ** 2 + (_rq_s.u - _rq_p.target[2]) ** 2 + (_rq_s.v - _rq_p.target[3]) ** 2) <= _rq_p.reach
            THEN _rq_s.share ELSE 0
        END)), 6)
    END
)[1];
COMMENT ON MACRO _rq_share_around IS 'Internal: the share of some shades that lies within reach of [l, u, v].';

CREATE MACRO _rq_share_near(shades, color, tolerance) AS _rq_share_around(shades, _rq_luv(color), CASE
    WHEN tolerance < 0 OR isnan(tolerance::DOUBLE) THEN _rq_fail('tolerance must be 0 or more, not ' || tolerance)
    ELSE tolerance::DOUBLE
END);
COMMENT ON MACRO _rq_share_near IS 'Internal: the share of some shades that lies within tolerance of a colour.';

CREATE MACRO _rq_share_named(shades, term) AS list_transform(
    [{shades: shades, term: term}],
    lambda _rq_p: CASE WHEN _rq_sound(_rq_p.shades) THEN round(list_sum(list_transform(_rq_p.shades, lambda _rq_s:
        CASE WHEN _rq_term(_rq_srgb(_rq_s.l, _rq_s.u, _rq_s.v)) = _rq_p.term THEN _rq_s.share ELSE 0 END
    )), 6) END
)[1];
COMMENT ON MACRO _rq_share_named IS 'Internal: the share of some shades that has this basic term.';

-- Next to nothing in a photo is near CSS's pure blue, so a basic term means its whole family.
CREATE MACRO color_share
    (adcs, color) AS CASE
        WHEN list_contains($basic_colors, lower(trim(color::VARCHAR))) THEN _rq_share_named(adcs.shades, color_name(color))
        ELSE _rq_share_near(adcs.shades, color, 30)
    END,
    (adcs, color, tolerance) AS _rq_share_near(adcs.shades, color, tolerance);
COMMENT ON MACRO color_share IS 'The share of an adcs value that lies within tolerance of a colour: 30 CIELUV units unless given. With no tolerance, a term of color_name, such as blue, counts every shade of that name.';
