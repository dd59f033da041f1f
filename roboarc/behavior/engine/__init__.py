"""What runs 50 times a second: a pure step, the task that ticks it, and its reports."""
