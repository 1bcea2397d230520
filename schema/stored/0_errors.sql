-- DuckDB's error() is volatile: a macro that held it could not order a window, as in
-- row_number() OVER (ORDER BY adcs_dist(...)), and a constant call would run once a row.
-- A failing cast carries the message as well, and is not volatile.
CREATE MACRO _rq_fail(message) AS [NULL][message::BOOLEAN::INTEGER];
COMMENT ON MACRO _rq_fail IS 'Internal: raises an error that holds the message.';

CREATE MACRO _rq_same_library(called, found) AS CASE WHEN called IS NULL OR called = found THEN true
    ELSE _rq_fail('this function belongs to another attached library (use_this_library_first): say USE and its name')
END;
COMMENT ON MACRO _rq_same_library IS 'Internal: true, or an error if a library''s function has found another library''s tables.';
