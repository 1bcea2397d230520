"""The row kernels as a DuckDB extension, with no C source."""
