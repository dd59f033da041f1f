"""Test your own profile and your own workflows. Both functions suit a plain pytest test."""

from roboarc.testing.conformance import Conformance, Finding, check_profile
from roboarc.testing.playing import Act, Played, Urgent, play

__all__ = ["Act", "Conformance", "Finding", "Played", "Urgent", "check_profile", "play"]
