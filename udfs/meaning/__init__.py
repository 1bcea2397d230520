"""Embeddings of regions, images and words. Only `towers.py` imports torch."""
