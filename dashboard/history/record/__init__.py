"""Stores what the watches see."""
