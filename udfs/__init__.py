"""All that DuckDB calls: reading, cutting, describing and comparing images."""
