"""What users teach a library: tags, and classes from examples."""
