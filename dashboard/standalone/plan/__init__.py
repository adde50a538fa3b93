"""What `plan` asks of the API server and of registries."""
