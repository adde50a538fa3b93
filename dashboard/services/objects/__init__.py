"""What a person can ask about objects."""
