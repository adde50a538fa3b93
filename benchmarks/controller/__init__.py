"""Our controller, a bare loop (the floor) and kopf publish the same backlog and answer the same edits."""
