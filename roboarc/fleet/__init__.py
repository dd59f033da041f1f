"""Many robots, each with its own host. All that is here is a client of those hosts."""
