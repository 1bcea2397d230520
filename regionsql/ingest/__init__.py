"""Ingest: find the files, see what changed, analyse them on every core, and commit."""
