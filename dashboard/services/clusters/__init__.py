"""The clusters that are served, and what is asked of several."""
