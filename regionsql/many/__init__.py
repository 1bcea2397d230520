"""Several libraries, open as one."""
