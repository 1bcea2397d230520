"""Whole things: their masks, their descriptions and relations, and the models that find them."""
