"""The panels of the behavior view."""
