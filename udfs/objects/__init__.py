"""Whole things: their masks, their descriptions and their relations."""
