"""The Model Context Protocol server, with which a coding agent checks its own work."""
