CREATE MACRO _rq_meaning_dist(a, b, neither) AS list_transform([{a: a::$meaning_type, b: b::$meaning_type}], lambda _rq_p: CASE
    WHEN (_rq_p.a.model + len(_rq_p.a.vector)) IS NULL AND (_rq_p.b.model + len(_rq_p.b.vector)) IS NULL THEN neither::DOUBLE
    WHEN (_rq_p.a.model + len(_rq_p.a.vector)) IS NULL OR (_rq_p.b.model + len(_rq_p.b.vector)) IS NULL THEN NULL
    WHEN $any_model IN (_rq_p.a.model, _rq_p.b.model) AND len(_rq_p.a.vector) != len(_rq_p.b.vector)
        THEN _rq_fail('this vector has not as many numbers as the embeddings that it is compared with')
    WHEN $any_model NOT IN (_rq_p.a.model, _rq_p.b.model) AND _rq_p.a.model != _rq_p.b.model OR len(_rq_p.a.vector) != len(_rq_p.b.vector)
        THEN _rq_fail('these embeddings come from two different models, and cannot be compared')
    WHEN len(_rq_p.a.vector) NOT BETWEEN 1 AND $max_dimensions
        OR list_count(_rq_p.a.vector) + list_count(_rq_p.b.vector) != 2 * len(_rq_p.a.vector)
        THEN _rq_fail('malformed embedding: its vector must hold 1 to $max_dimensions numbers')
    ELSE least(list_cosine_distance(_rq_p.a.vector::DOUBLE[], _rq_p.b.vector::DOUBLE[]), 2) -- Zeros would give NaN.
END)[1];
COMMENT ON MACRO _rq_meaning_dist IS 'Internal: meaning_dist, with an answer for where neither side has an embedding.';

-- Only the type may choose. A CASE would name the value again, and so plan a phrase's subquery again.
CREATE MACRO _rq_embedding(value) AS value, (value DOUBLE[]) AS list_transform([value], lambda _rq_v: list_transform(
    [list_max(list_transform(_rq_v, lambda _rq_x: abs(_rq_x)))], lambda _rq_most: CASE
        WHEN _rq_v IS NULL THEN NULL::$meaning_type
        WHEN (isfinite(_rq_most) AND _rq_most > 0 AND list_count(_rq_v) = len(_rq_v)) IS NOT true
            THEN _rq_fail('a vector must hold finite numbers, and not just zeros')
        ELSE {model: $any_model, vector: list_transform(_rq_v, lambda _rq_x: (_rq_x / _rq_most * 127)::TINYINT), best: NULL::FLOAT}
    END
)[1])[1];
COMMENT ON MACRO _rq_embedding IS 'Internal: an embedding as it is, and a plain vector as an embedding of any model.';

CREATE MACRO meaning_dist(a, b) AS _rq_meaning_dist(_rq_embedding(a), _rq_embedding(b), NULL);
COMMENT ON MACRO meaning_dist IS 'The cosine distance between two embeddings of one model. Unrelated regions are about 0.5 apart. A phrase is about 0.85 from what it names, and over 1 from the rest.';

-- A macro fails to bind on a field that a struct lacks, so the name is chosen by the type. `other` is a field that it has.
CREATE MACRO _rq_meaning_in(struct, name, other) AS TRY_CAST(struct_extract(
    struct, coalesce(nullif(regexp_extract(typeof(struct), '[( ]((?:regionsql_)?' || name || ') STRUCT\(model ', 1), ''), other)
) AS $meaning_type);
COMMENT ON MACRO _rq_meaning_in IS 'Internal: the embedding in a row, or NULL if it has no such field.';

CREATE MACRO _rq_may_be_embedded(a, b) AS contains(typeof(a), 'meaning STRUCT(model ') AND contains(typeof(b), 'meaning STRUCT(model ');
COMMENT ON MACRO _rq_may_be_embedded IS 'Internal: whether two rows both have the field for an embedding.';

CREATE MACRO _rq_meaning_term(a, b) AS CASE
    WHEN _rq_may_be_embedded(a, b)
    THEN _rq_meaning_dist(_rq_meaning_in(a, 'meaning', 'area'), _rq_meaning_in(b, 'meaning', 'area'), 0) ELSE 0
END;
COMMENT ON MACRO _rq_meaning_term IS 'Internal: what region_dist weighs. It is 0 if either has no such field or both are not embedded, and NULL if just one is not.';

CREATE MACRO _rq_shows(meaning, phrase) AS
    1 - _rq_meaning_dist(meaning, phrase, NULL) >= greatest($shows_floor, $shows_ratio * meaning.best::DOUBLE);
COMMENT ON MACRO _rq_shows IS 'Internal: shows, between two embeddings.';

CREATE MACRO _rq_plain_text(text) AS lower(trim(regexp_replace(nfc_normalize(text::VARCHAR), '[\s\pZ]+', ' ', 'g')));
COMMENT ON MACRO _rq_plain_text IS 'Internal: a phrase as it is stored.';

CREATE MACRO _rq_new_phrase(text, model) AS CASE
    WHEN text IS NULL THEN NULL::$meaning_type
    WHEN model IS NULL THEN _rq_fail('this library has no embeddings: run regionsql embed LIBRARY, or db.embed()')
    ELSE _rq_fail('the phrase "' || text || '" is not stored: add it with regionsql phrases LIBRARY PHRASE, or db.save_phrases')
END;
COMMENT ON MACRO _rq_new_phrase IS 'Internal: an error that says how to add a phrase. Python asks the model.';
