"""Speed targets, as ratios measured in one run. docs/operate/performance.md has the method."""
