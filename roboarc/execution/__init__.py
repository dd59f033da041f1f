"""Runs workflows: one task per run, one small interpreter per node type."""
