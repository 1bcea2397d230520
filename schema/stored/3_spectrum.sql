CREATE MACRO _rq_spectrum_dist(a, b) AS list_transform([{a: a::$spectrum_type, b: b::$spectrum_type}], lambda _rq_p: CASE
    WHEN len(_rq_p.a.mean) != coalesce(len(_rq_p.a.std), -1) OR len(_rq_p.b.mean) != coalesce(len(_rq_p.b.std), -1)
        THEN _rq_fail('malformed spectrum: mean and std must have an entry for each band')
    WHEN len(_rq_p.a.mean) = len(_rq_p.b.mean) THEN $spectrum_gain * sqrt(list_aggregate(list_filter(list_transform(
        list_zip(_rq_p.a.mean, _rq_p.a.std, _rq_p.b.mean, _rq_p.b.std), lambda _rq_v:
            ((_rq_v[1] - _rq_v[3]) * (_rq_v[1] - _rq_v[3]) + (_rq_v[2] - _rq_v[4]) * (_rq_v[2] - _rq_v[4]))
            / (_rq_v[1] * _rq_v[1] + _rq_v[2] * _rq_v[2] + _rq_v[3] * _rq_v[3] + _rq_v[4] * _rq_v[4] + $spectrum_floor)
    ), lambda _rq_share: isfinite(_rq_share)), 'avg'))
END)[1];
COMMENT ON MACRO _rq_spectrum_dist IS 'Internal: spectrum_dist.';

CREATE MACRO spectrum_dist(a, b) AS _rq_spectrum_dist(a, b);
COMMENT ON MACRO spectrum_dist IS 'The distance between two spectra. Each band differs by a share of its own level, so units do not matter. Unrelated regions are 0.4 to 0.7 apart. NULL if they have other numbers of bands, or no band with data in both.';

-- As in _rq_meaning_in, a row need not have the field. Then this is its area.
CREATE MACRO _rq_spectrum_field(region) AS struct_extract(
    region, coalesce(nullif(regexp_extract(typeof(region), '[( ]((?:regionsql_)?spectrum) STRUCT\(mean ', 1), ''), 'area')
);
COMMENT ON MACRO _rq_spectrum_field IS 'Internal: the spectrum in a row, or else its area.';

CREATE MACRO _rq_spectrum_in(region) AS TRY_CAST(_rq_spectrum_field(region) AS $spectrum_type);
COMMENT ON MACRO _rq_spectrum_in IS 'Internal: the spectrum in a row, or NULL.';

CREATE MACRO _rq_spectrum_term(a, b) AS list_transform([{a: a, b: b}], lambda _rq_q: CASE
    WHEN NOT (starts_with(typeof(_rq_q.a), 'STRUCT') AND starts_with(typeof(_rq_q.b), 'STRUCT')) THEN 0
    WHEN (TRY_CAST(_rq_q.a AS $spectrum_type)).mean IS NULL AND (TRY_CAST(_rq_q.b AS $spectrum_type)).mean IS NULL THEN 0
    ELSE coalesce(_rq_spectrum_dist(TRY_CAST(_rq_q.a AS $spectrum_type), TRY_CAST(_rq_q.b AS $spectrum_type)), $other_bands)
END)[1];
COMMENT ON MACRO _rq_spectrum_term IS 'Internal: what region_dist weighs, between two of _rq_spectrum_field.';

-- What region_of gives has no such field, and the area stands in so that the call binds.
CREATE MACRO _rq_image_in(region) AS CASE WHEN regexp_matches(typeof(region), '[( ]image_id ') THEN
    struct_extract(region, coalesce(nullif(regexp_extract(typeof(region), '[( ](image_id) ', 1), ''), 'area'))::BIGINT
END;
COMMENT ON MACRO _rq_image_in IS 'Internal: the image_id in a row, or NULL.';

CREATE MACRO _rq_is_whole(given) AS regexp_matches(typeof(given), '^U?(INTEGER|[A-Z]+INT)$$');
COMMENT ON MACRO _rq_is_whole IS 'Internal: whether a value has one of the types of whole numbers.';

CREATE MACRO _rq_band_place(band_names, name) AS CASE
    WHEN NOT _rq_is_whole(name) THEN list_position(list_transform(band_names, lambda _rq_n: lower(_rq_n)), lower(name::VARCHAR))
    WHEN TRY_CAST(name AS INTEGER) > 0 THEN TRY_CAST(name AS INTEGER)
END;
COMMENT ON MACRO _rq_band_place IS 'Internal: the place of a band, from its number or from its name among these.';

CREATE MACRO _rq_why_no_band(all_names, most, name) AS CASE
    WHEN most IS NULL OR name IS NULL THEN NULL
    WHEN _rq_is_whole(name) AND coalesce(_rq_band_place(all_names, name) > most, true)
        THEN 'no raster has a band ' || name || ': their numbers go from 1 to ' || most
    WHEN _rq_band_place(all_names, name) IS NULL THEN 'no raster has a band named "' || name || '": they have '
        || array_to_string(list_filter(all_names, lambda _rq_n, _rq_i: list_position(all_names, _rq_n) = _rq_i)[:20], ', ')
        || CASE WHEN list_unique(all_names) > 20 THEN ' and more' ELSE '' END
END;
COMMENT ON MACRO _rq_why_no_band IS 'Internal: a message if no raster has this band, from the names of all and the most that one has.';

-- A subquery that names a row is joined on all its columns. So band looks its name up once, and takes the place for each row from that.
-- A run is the tiles of one number of bands, from its first on, that have the same names. Runs come by that number and then by their first.
CREATE MACRO _rq_band_places(runs, name) AS {
    fault: _rq_why_no_band(flatten(list_transform(runs, lambda _rq_r: _rq_r.names)), len(runs[-1].names), name),
    runs: list_transform(
        [list_transform(runs, lambda _rq_r: {bands: len(_rq_r.names), first: _rq_r.first, place: _rq_band_place(_rq_r.names, name)})],
        lambda _rq_all: list_filter(_rq_all, lambda _rq_r, _rq_i: _rq_i = 1
            OR _rq_r.bands != _rq_all[_rq_i - 1].bands OR _rq_r.place IS DISTINCT FROM _rq_all[_rq_i - 1].place)
    )[1]
};
COMMENT ON MACRO _rq_band_places IS 'Internal: the place of a band in each run of tiles, and _rq_why_no_band.';

CREATE MACRO _rq_band(spectrum, image_id, places, name) AS list_transform(
    [{means: spectrum.mean, image: image_id, found: places, asked: name}], lambda _rq_t: CASE
    WHEN _rq_t.means IS NULL OR _rq_t.asked IS NULL THEN NULL
    WHEN _rq_is_whole(_rq_t.asked) THEN coalesce(_rq_t.means[_rq_band_place([], _rq_t.asked)], CASE
        WHEN coalesce(_rq_band_place([], _rq_t.asked) > len(_rq_t.means), true) THEN _rq_fail(_rq_t.found.fault)
    END)
    WHEN _rq_t.image IS NULL
        THEN _rq_fail('a row with no image_id, as from region_of, has no names for its bands: give the number of one, from 1')
    WHEN _rq_t.found.fault IS NOT NULL THEN _rq_fail(_rq_t.found.fault)
    ELSE _rq_t.means[list_filter(_rq_t.found.runs, lambda _rq_r: _rq_r.bands = len(_rq_t.means) AND _rq_r.first <= _rq_t.image)[-1].place]
END)[1];
COMMENT ON MACRO _rq_band IS 'Internal: band, given _rq_band_places.';
