"""From the behaviors that are playing to the setpoints of each channel."""
