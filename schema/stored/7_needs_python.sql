-- These say why a function is absent in the stock shell. In Python, schema/session/python.sql shadows them.

-- It fails while the query is bound, since DuckDB may never run a call whose value it can do without. A field's name is
-- worked out then. The type of `argument` is unknown while a macro that calls this is made, which puts it off.
CREATE MACRO _rq_needs_python(name, argument) AS struct_extract({never: 0}, CASE WHEN typeof(argument) = '' THEN 'never' ELSE (
    name || ' needs Python: use regionsql sql, regionsql shell or regionsql.connect, '
    || 'or call regionsql.register on this connection or cursor'
    || CASE name WHEN 'graph_match' THEN '. The extension has it too' ELSE '' END
)::BOOLEAN::VARCHAR END);
COMMENT ON MACRO _rq_needs_python IS 'Internal: the error of a function that has no form in pure SQL.';

CREATE MACRO segment(source, segmenter := 'ldqc', granularity := 1) AS _rq_needs_python('segment', source);
COMMENT ON MACRO segment IS 'The regions of an image, given as a path or a blob: a list of structs, ready to unnest.';

CREATE MACRO adcs_of(source, box := [0, 0, 1, 1]) AS _rq_needs_python('adcs_of', source);
COMMENT ON MACRO adcs_of IS 'The adcs value of an image, given as a path or a blob, or of the box [xmin, ymin, xmax, ymax] in it.';

CREATE MACRO region_of(source, box := [0, 0, 1, 1]) AS _rq_needs_python('region_of', source);
COMMENT ON MACRO region_of IS 'An image, or a box in it, as one region for region_dist.';

CREATE MACRO graph_of(source, segmenter := 'ldqc', granularity := 1) AS _rq_needs_python('graph_of', source);
COMMENT ON MACRO graph_of IS 'The graph value of an image, given as a path or a blob. Pass the library''s own settings if they are not the defaults.';

CREATE MACRO graph_match(a, b, color := NULL, texture := NULL, layout := NULL) AS _rq_needs_python('graph_match', a);
COMMENT ON MACRO graph_match IS 'The Peano paper''s one-to-one match of two graph values: a struct of its score and its pairs (a, b, distance), where a and b are labels. The shell runs it too, with the extension.';

CREATE MACRO meaning_of(source, box := NULL) AS _rq_needs_python('meaning_of', source);
COMMENT ON MACRO meaning_of IS 'The embedding of an image, to compare with scene_meaning. With a box it is that of a region, to compare with meaning.';
