"""What must not be stored or printed: chosen values, and whatever looks like a credential."""
