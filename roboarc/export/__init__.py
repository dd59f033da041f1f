"""Consumers of the event log that write it somewhere else."""
