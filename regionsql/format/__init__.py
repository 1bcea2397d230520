"""Which tables and columns a library has, and under which names."""
