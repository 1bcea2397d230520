"""What is worked out over a whole library: tags, features, classes and checks."""
