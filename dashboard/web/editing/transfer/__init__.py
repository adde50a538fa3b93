"""Import, export, and what can be done with the selected rows of a list."""
