"""One typed request for every search, its SQL, and the executor that answers it."""
