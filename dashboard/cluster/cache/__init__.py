"""Lists and watches, and the stores that they keep equal to the cluster."""
