"""What Kubernetes lets a person do."""
