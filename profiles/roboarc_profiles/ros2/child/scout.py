"""Finds out when the child misses a server or a publisher that has come back.

A process that is silent past its lease leaves the graph. When it returns, Fast DDS may never match
it with our participant again, while a new participant finds it at once.
"""

from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack, suppress
from typing import Any

from .messages import Refusal
from .node import open_node

LOOK_EVERY_S = 1.0
MISSED_S = 5.0  # Longer than discovery takes when it works.


class Scout:
    """While something has left the graph of the node `ros`, looks for it with a new participant.

    It counts the servers of that node's clients, and the publishers of `topics`. `missed` names
    those that only the new participant has seen for `MISSED_S`.
    """

    def __init__(self, ros: Any, topics: Collection[str]) -> None:
        self.missed: set[str] = set()
        self._ros, self._topics = ros, topics
        self._last: Counter[str] = Counter()
        self._most: Counter[str] = Counter()
        self._fresh: Any = None  # The new participant's node.
        self._closing = ExitStack()
        self._found_at: dict[str, float] = {}
        self._look_due = 0.0

    def advance(self, now: float) -> None:
        if now < self._look_due:
            return
        self._look_due = now + LOOK_EVERY_S
        before, self._last = self._last, self._count(self._ros)
        self._most |= self._last
        if not (gone := self._most - self._last):
            self.close()
        elif before - self._last:  # A participant that knew what has just left may miss it too.
            self._open()
        found = (self._count(self._fresh) - self._last) & gone if self._fresh else ()
        self._found_at = {name: self._found_at.get(name, now) for name in found}
        self.missed = {name for name, at in self._found_at.items() if now - at >= MISSED_S}

    def close(self) -> None:
        self._fresh = None
        self._closing.close()

    def _open(self) -> None:
        self.close()
        with suppress(Refusal):  # As when a machine has no room for one more participant.
            self._fresh = self._closing.enter_context(open_node("_scout")).ros
            for client in self._ros.clients:
                self._fresh.create_client(client.srv_type, client.srv_name)

    def _count(self, ros: Any) -> Counter[str]:
        counts = Counter(each.srv_name for each in ros.clients if each.service_is_ready())
        return counts + Counter({topic: ros.count_publishers(topic) for topic in self._topics})
