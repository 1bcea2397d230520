-- Part of the extension's script: keeps the open library's phrases, if it has any, for _rq_remembered_phrase.
-- They are kept as text, since DuckDB would copy a list into each query number by number.
SET VARIABLE _rq_phrases_query = '
    SELECT map(list(text), list({model: model, vector: vector, best: NULL}::VARCHAR)) FROM (
        SELECT DISTINCT ON (_rq_t.text) _rq_t.text, _rq_m.model, _rq_t.vector
        FROM regionsql_library, $phrases AS _rq_t, $meaning_model AS _rq_m
        WHERE _rq_t.vector IS NOT NULL ORDER BY _rq_t.in_vocabulary DESC LIMIT $most
    )';
SET VARIABLE _rq_phrases = (FROM query(
    CASE WHEN _rq_is_planned(json_serialize_plan(getvariable('_rq_phrases_query')::VARCHAR)) THEN getvariable('_rq_phrases_query') ELSE 'SELECT NULL' END
));
SET VARIABLE _rq_phrases_table = CASE WHEN getvariable('_rq_phrases') IS NOT NULL THEN _rq_table(NULL, '$phrases') END;
RESET VARIABLE _rq_phrases_query;
