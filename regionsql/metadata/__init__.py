"""What a photo says of itself in XMP, IPTC and side files, and writing keywords back."""
