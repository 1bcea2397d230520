"""Describing regions: shades, texture, geometry, neighbours and sketches."""
