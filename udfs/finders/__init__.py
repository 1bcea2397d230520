"""The models that find and outline objects. Opening one imports torch."""
