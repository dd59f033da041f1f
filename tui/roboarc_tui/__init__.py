"""The dashboard: a client of a host, in its own process."""
