"""Files that the system cannot open: those by URL, through fsspec, and the members of archives."""
