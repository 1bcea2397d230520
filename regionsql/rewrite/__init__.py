"""Running plain SQL as filter and refine, where that is certain to give the same rows."""
