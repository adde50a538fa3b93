"""Speed targets, as ratios measured in one run. README.md has the methods."""
