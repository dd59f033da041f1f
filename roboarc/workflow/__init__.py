"""Reads a workflow from JSON or YAML, and checks it against a robot before anything moves."""
