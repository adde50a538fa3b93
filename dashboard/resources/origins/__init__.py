"""Where a write came from: its client and release, and the commit that it claims."""
