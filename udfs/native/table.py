"""What we use of DuckDB's stable C extension API. DuckDB has one table of function pointers, whose order never changes."""

VERSION = "v1.2.0"
# By its name in duckdb_extension.h, less "duckdb_": a function's place in the table.
PLACES = {
    "connect": 3,
    "disconnect": 6,
    "create_logical_type": 156,
    "create_list_type": 159,
    "create_struct_type": 163,
    "destroy_logical_type": 184,
    "data_chunk_get_vector": 190,
    "data_chunk_get_size": 191,
    "vector_get_data": 194,
    "vector_get_validity": 195,
    "vector_ensure_validity_writable": 196,
    "list_vector_get_child": 199,
    "list_vector_get_size": 200,
    "list_vector_set_size": 201,
    "list_vector_reserve": 202,
    "struct_vector_get_child": 203,
    "create_scalar_function": 209,
    "destroy_scalar_function": 210,
    "scalar_function_set_name": 211,
    "scalar_function_set_special_handling": 213,
    "scalar_function_add_parameter": 215,
    "scalar_function_set_return_type": 216,
    "scalar_function_set_function": 218,
    "register_scalar_function": 219,
    "scalar_function_set_error": 221,
}
# The numbers of the enum duckdb_type.
TYPE_IDS = {"int8": 2, "int32": 4, "int64": 5, "uint8": 6, "float": 10, "double": 11, "string": 17}
# The symbol of the extension's own copy of the table.
TABLE = "regionsql_duckdb_api"
