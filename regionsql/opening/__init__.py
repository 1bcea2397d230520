"""Opening a library's file, and bringing it up to date."""
