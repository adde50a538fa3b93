"""`explain` and `wait`, straight from the API server: no Django, no serving process and no database."""
