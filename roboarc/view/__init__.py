"""What every screen shows of a run: one fold of its events, and one table of words."""
