"""The names of the extension's file, its symbols and its SQL functions."""

NAME = "regionsql"
FILE_NAME = f"{NAME}.duckdb_extension"
# The entry points that DuckDB looks for: in an extension that it loads, and in one that is linked in.
INIT, DESCRIBE = f"{NAME}_init_c_api", f"duckdb_extension_{NAME}_describe"
# What the name of a row kernel starts with in SQL.
PREFIX = "_rq_native_"
