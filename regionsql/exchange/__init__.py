"""Moving rows in and out: exports, and merging libraries."""
