"""Filling in a library's embeddings and phrases."""
