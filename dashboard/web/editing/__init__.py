"""Pages that write to the cluster."""
