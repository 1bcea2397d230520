"""Cutting an image into a few coarse regions."""
