"""What a person can do to objects."""
