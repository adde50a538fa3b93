"""Pages about objects."""
