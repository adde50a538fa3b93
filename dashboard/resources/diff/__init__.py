"""Differences between states of an object, and merges of them."""
