class SandboxError(Exception):
    """One sentence for a person: what went wrong and what to do next."""
