"""Who is signed in, and what Kubernetes lets them do."""
