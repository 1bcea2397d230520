"""Reading annotation files, and drawing their objects as masks."""
