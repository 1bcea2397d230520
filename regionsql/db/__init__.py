"""Working with a DuckDB connection, whatever it holds."""
