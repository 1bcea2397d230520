"""Exact search without a full scan: in memory when warm, and in SQL when cold."""
