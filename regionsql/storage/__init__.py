"""The library file: opening it, its schema, and its functions."""
