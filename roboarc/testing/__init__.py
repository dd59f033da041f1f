"""Test your own profile and your own workflows. Both functions suit a plain pytest test."""

from roboarc.testing.conformance import Conformance, Finding, check_profile
from roboarc.testing.playing import Act, Played, play

__all__ = ["Act", "Conformance", "Finding", "Played", "check_profile", "play"]
