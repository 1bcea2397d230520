"""The pixels of stored images, from their files."""
