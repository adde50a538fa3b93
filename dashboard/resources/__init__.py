"""Pure functions over Kubernetes objects. No I/O and no Django."""
