"""Embeddings of regions, images and words. Of these, only `torch_engine.py` imports torch."""
