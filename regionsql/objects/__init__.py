"""Keeping the table `objects`: its layers, its relations, and its rows through edits."""
