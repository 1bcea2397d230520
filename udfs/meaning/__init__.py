"""Embeddings of regions, images and words. Only `torch_engine.py` imports torch."""
