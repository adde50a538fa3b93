"""Pages, their forms and their live updates."""
