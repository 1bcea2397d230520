"""Searches from Python: each is one SQL query that the user can print."""
