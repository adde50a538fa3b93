"""Stores changes and their verdicts."""
