"""Reaches a server or a publisher that has come back, and that the child misses.

A process that is silent past its lease leaves the graph. When it returns, Fast DDS may never match
it with our participant again, while a new participant finds it at once.

The scout only passes cancels on. For all else the host replaces this child, as soon as no step is
under way and no server works for us. Until then, a step that needs the server fails as
`server_absent`. The senses may be unknown while the new child starts.
"""

import math
from collections import Counter
from contextlib import ExitStack, suppress
from typing import Any

from .messages import Refusal
from .node import open_node
from .robot import Robot
from .servers import cancel_request

LOOK_EVERY_S = 1.0
AWAY_S = 3.0  # What returns sooner is not looked for, since each participant costs the network.
MISSED_S = 5.0  # Longer than discovery takes when it works.


class Scout:
    """Looks with a second participant for what has left the graph, and passes cancels on to it.

    It counts the robot's servers, and the publishers of its topics. `missed` names those that only
    the second participant has seen for `MISSED_S`.
    """

    def __init__(self, robot: Robot) -> None:
        self.missed: set[str] = set()
        self._robot = robot
        self._most: Counter[str] = Counter()
        self._left_at: dict[tuple[str, int], float] = {}  # By a name, and how many of it are gone.
        self._found_at: dict[str, float] = {}
        self._ros: Any = None  # The second participant's node.
        self._clients: dict[str, Any] = {}
        self._closing = ExitStack()
        self._opened_at = self._look_due = -math.inf

    def advance(self, now: float) -> None:
        if now < self._look_due:
            return
        self._look_due = now + LOOK_EVERY_S
        seen = self._count(self._robot.node.ros)
        self._most |= seen
        gone = self._most - seen
        self._left_at = {each: self._left_at.get(each, now) for each in gone.items()}
        found = (self._count(self._ros) - seen) & gone if self._ros else Counter()
        self._found_at = {name: self._found_at.get(name, now) for name in found}
        self.missed = {name for name, at in self._found_at.items() if now - at >= MISSED_S}
        if found:
            self._pass_on_cancels()
        elif not gone:
            self.close()
        elif self._needs_new_participant(now):
            self._open(now)

    def close(self) -> None:
        self._ros, self._clients = None, {}
        self._closing.close()

    def _needs_new_participant(self, now: float) -> bool:
        """Return whether something left after the last one was opened, which may miss it too."""
        has_had_time = now - self._opened_at >= MISSED_S
        times = self._left_at.values()
        return has_had_time and any(self._opened_at < at <= now - AWAY_S for at in times)

    def _open(self, now: float) -> None:
        self.close()
        self._opened_at = now
        with suppress(Refusal):  # As when a machine has no room for one more participant.
            self._ros = self._closing.enter_context(open_node("_scout")).ros
            for each in self._robot.node.ros.clients:
                self._clients[each.srv_name] = self._ros.create_client(each.srv_type, each.srv_name)

    def _count(self, ros: Any) -> Counter[str]:
        counts = Counter(each.srv_name for each in ros.clients if each.service_is_ready())
        return counts + Counter({topic: ros.count_publishers(topic) for topic in self._robot.feeds})

    def _pass_on_cancels(self) -> None:
        """Send the cancels that only we can deliver. Their answers are not read."""
        for watcher in self._robot.watchers.values():
            if (name := watcher.canceller.srv_name) in self._found_at:
                client = self._clients[name]
                for goal_id in watcher.being_cancelled:
                    client.remove_pending_request(client.call_async(cancel_request(goal_id)))
