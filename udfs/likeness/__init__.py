"""Whether two pictures are one: where one lies in the other, and how they differ there."""
