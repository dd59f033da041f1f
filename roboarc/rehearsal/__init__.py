"""Answers "what happens if it goes wrong here?" with the real runtime and no robot."""
