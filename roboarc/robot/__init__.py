"""What a robot implements: its profile, its capabilities and their handlers."""
