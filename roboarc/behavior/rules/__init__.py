"""Rules: their file, their conditions, and when they fire."""
