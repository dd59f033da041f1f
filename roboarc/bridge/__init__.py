"""Where workflows and the behavior engine meet: its capabilities, and the runs that rules start."""
