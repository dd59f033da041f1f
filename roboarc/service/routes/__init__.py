"""What the host answers: one module for each group of routes."""
