"""`regionsql serve`: the library in a browser."""
