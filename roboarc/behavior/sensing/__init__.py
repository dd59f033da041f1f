"""What the engine senses, and where it comes from."""
