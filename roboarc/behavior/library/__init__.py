"""The behaviors that can be played, by name."""
