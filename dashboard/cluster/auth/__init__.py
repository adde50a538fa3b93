"""How a kubeconfig says to reach a cluster and to sign in, read as kubectl reads it."""
