-- DuckDB's error() is volatile: a macro that held it could not order a window, as in
-- row_number() OVER (ORDER BY adcs_dist(...)), and a constant call would run once a row.
-- A failing cast carries the message as well, and is not volatile.
CREATE MACRO _rq_fail(message) AS [NULL][message::BOOLEAN::INTEGER];
COMMENT ON MACRO _rq_fail IS 'Internal: raises an error that holds the message.';
