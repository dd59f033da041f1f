"""What a robot implements: its profile, its capabilities and their handlers. Start at `profile`."""
