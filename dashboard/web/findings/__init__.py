"""Findings on the pages: kept current for every object, recalled after a restart, and shown live."""
