"""From SQL that a user typed to its searches, and their hits back into that SQL, where that gives the same rows."""
