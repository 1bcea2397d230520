"""Finding the few colours that stand for many pixels."""
