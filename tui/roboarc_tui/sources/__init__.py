"""Where the model comes from: a running host, or a trace file."""
