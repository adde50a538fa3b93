"""Pages about the clusters themselves."""
