"""The one judge. It is pure: no I/O, no Django and no clock of its own."""
