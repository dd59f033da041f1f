"""Who may move which part of the robot: owners and their queue, quarantines, and the latch."""

from roboarc.arbiter.arbiter import Arbiter
from roboarc.arbiter.claims import Claim, Phase, Place

__all__ = ["Arbiter", "Claim", "Phase", "Place"]
