"""Who may move which part of the robot: owners and their queue, quarantines, and the latch."""

from roboarc.arbiter.arbiter import Arbiter
from roboarc.arbiter.queue import Claim, QueueEntry, queue_order

__all__ = ["Arbiter", "Claim", "QueueEntry", "queue_order"]
