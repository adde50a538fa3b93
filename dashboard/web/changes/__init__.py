"""Pages about changes and releases."""
