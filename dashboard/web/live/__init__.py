"""Pushes to open pages what changed in what they show."""
