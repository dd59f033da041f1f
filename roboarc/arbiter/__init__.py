"""Who may move which part of the robot: owners and their queue, quarantines, and the latch."""

from roboarc.arbiter.arbiter import Arbiter
from roboarc.arbiter.claims import Claim, Phase, Place
from roboarc.arbiter.lines import queue_order

__all__ = ["Arbiter", "Claim", "Phase", "Place", "queue_order"]
