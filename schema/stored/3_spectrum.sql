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
COMMENT ON MACRO spectrum_dist IS 'The distance between two spectra. Each band differs by a share of its own level, so units do not matter. Unrelated regions are about 0.4 apart. NULL if they have other numbers of bands, or no band with data in both.';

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

CREATE MACRO _rq_band(spectrum, band_names, name) AS list_transform([{names: band_names, means: spectrum.mean}], lambda _rq_t: CASE
    WHEN _rq_t.means IS NULL OR name IS NULL THEN NULL
    WHEN NOT list_contains(list_transform(_rq_t.names, lambda _rq_n: lower(_rq_n)), lower(name))
        THEN _rq_fail('a raster has no band named "' || name || '": it has ' || array_to_string(_rq_t.names[:20], ', '))
    ELSE _rq_t.means[list_position(list_transform(_rq_t.names, lambda _rq_n: lower(_rq_n)), lower(name))]
END)[1];
COMMENT ON MACRO _rq_band IS 'Internal: band, given the names.';
