"""Putting the SQL functions of `schema/` on a database or a connection."""
