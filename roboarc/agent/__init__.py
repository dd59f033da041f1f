"""A language model attached to a host from outside, as a client like any other."""
