"""What a person can ask about changes and releases."""
