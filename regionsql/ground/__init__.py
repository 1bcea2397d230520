"""Rasters as surfaces: what joins their tiles, and the outlines of regions together."""
