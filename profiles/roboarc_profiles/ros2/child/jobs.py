"""What the host asks of an open child. Each job is a generator, which yields while it waits.

| `op` | |
|---|---|
| `check` | Waits for every server, rest sensor and topic. |
| `goal`, `call` | Runs an action or a service to its end, and then to rest. |
| `adopt` | Cancels a goal of an earlier child, and follows it likewise. |
| `stop` | Cancels all that could move a resource, and waits for rest. |

A job reports `accepted`, `feedback`, `cancel_answer` and `terminal` as they come, and `doubt` when
it cannot tell that the robot has stopped. It keeps watching after a doubt. Its last event is
`ended`, which says that nothing of it moves, or `abandoned`.

A resource's actions stand in ranks. An action may give goals to those of later ranks, which are
its delegates, as Nav2's navigator does to its controller.
"""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain
from time import monotonic
from typing import Any

from .messages import Refusal, to_plain
from .node import why_absent
from .rest import RestSensor
from .robot import Robot
from .servers import CANCEL_AGAIN_S, Action, ActionWatcher, Goal, Orphans, Service

FEEDBACK_EVERY_S = 0.1
FIRST_READING_S = 2.0  # How long a check waits for the first reading of each sense.
LATE_WATCH_S = 600.0  # How long a goal or a call is watched after a doubt.
LATE_STOP_S = 30.0  # The same, for a stop.
UNMEASURED_S = 2.0  # With no sensor, how long the work that a goal has left may take to end.
RANK_S = 0.2  # How long a stop waits for the goals of one rank to end, before it takes the next.
DISCOVERY_S = 2.0  # A younger child may not have found every server.


class Job:
    """One request of the host. The method `_do_OP` does the work of each `op`."""

    def __init__(self, robot: Robot, request: dict[str, Any]) -> None:
        self._robot = robot
        self._request = request
        self._id: str = request["id"]
        self.is_adopting = request["op"] == "adopt"
        """Whether it is still waiting for the server of an earlier child's goal."""
        self._cancelled = False
        self._goal: Goal | None = None
        self._reported: dict[str, Any] = {}
        self._feedback_due = 0.0
        self._relayed: Any = None
        self._give_up_at = math.inf
        self._generator: Iterator[None] = getattr(self, f"_do_{request['op']}")()

    def advance(self, now: float) -> bool:
        """Work until the job must wait again. Return whether it is still going on."""
        if now < self._give_up_at and next(self._generator, "over") is None:
            return True
        if "ended" not in self._reported:
            self._report("abandoned")
        return False

    def cancel(self) -> None:
        self._cancelled = True
        if self._goal:
            self._goal.cancel()

    def _do_check(self) -> Iterator[None]:
        """Wait for every server, rest sensor and topic, and report what is missing."""
        robot = self._robot
        servers, sensors = robot.servers.values(), robot.sensors.values()
        feeds = robot.feeds.values()

        def has_first_readings() -> bool:
            known = all(sensor.moves(monotonic()) is not None for sensor in sensors)
            return known and all(sense.was_heard for feed in feeds for sense in feed.senses)

        yield from self._await_presence(servers, sensors)
        problems = self._describe_missing(servers, sensors)
        if not problems:
            yield from _until(lambda: all(feed.publishers for feed in feeds), robot.connect_s)
            began = monotonic()
            while not has_first_readings() and monotonic() - began < max(
                (sensor.stretch(FIRST_READING_S) for sensor in sensors), default=FIRST_READING_S
            ):
                yield
        warnings = [
            f"{feed.name} {feed.why_unheard() or 'has sent no reading yet'}, so the sense"
            f" {sense.sense!r} is unknown."
            for feed in feeds
            for sense in feed.senses
            if not sense.was_heard
        ]
        self._report("ended", problems=problems, warnings=warnings + _slow_clock_warnings(sensors))

    def _do_goal(self) -> Iterator[None]:
        """Send a goal to an action, and follow it."""
        action, sensors = self._robot.action(self._request), self._robot.sensors_of(self._request)
        if (message := (yield from self._prepare(action, sensors))) is not None:
            self._goal = action.start(bytes.fromhex(self._id), message)
            yield from self._follow(action, self._goal, sensors)

    def _do_adopt(self) -> Iterator[None]:
        """Cancel a goal that an earlier child sent, and follow it."""
        action, sensors = self._robot.action(self._request), self._robot.sensors_of(self._request)
        self._report_doubt("the process that sent the goal has ended")
        while not action.present:
            yield
        goal = action.adopt(bytes.fromhex(self._id), accepted=self._request["accepted"])
        self.is_adopting = False
        yield from self._follow(action, goal, sensors)

    def _do_call(self) -> Iterator[None]:
        """Call a service, and wait for its response and for rest. A call cannot be cancelled."""
        service, sensors = self._robot.service(self._request), self._robot.sensors_of(self._request)
        if (message := (yield from self._prepare(service, sensors))) is None:
            return
        response = service.start(message)
        while not response.done():
            if self._cancelled:
                self._report("cancel_answer", answer="refused")
                self._give_up_at = min(self._give_up_at, monotonic() + LATE_WATCH_S)
            if not service.present:
                self._report_doubt(f"{service.name} has left the graph without answering")
            yield
        yield from self._await_rest(service, sensors, "succeeded")
        self._report("ended", status="succeeded", result=to_plain(response.result()))

    def _do_stop(self) -> Iterator[None]:
        """Cancel every client's goals that move a resource, and wait for their ends and rest."""
        robot, resource = self._robot, self._request["resource"]
        sensor, servers = robot.sensors.get(resource), robot.movers[resource]
        ranks = robot.ranks[resource]
        movers = dict.fromkeys(chain(*ranks, servers))
        began, longest_s = monotonic(), self._request["patience_ms"] / 1000

        def unanswered() -> list[Action]:
            # With no sensor, a server's word is all there is, and its statuses may be late.
            actions = [each for each in servers if isinstance(each, Action)]
            return [each for each in actions if sensor is None and each.all_cancelled_at < began]

        def why_not_stopped() -> str | None:
            # An absent server may have a goal. That matters if the child is too new to have found
            # it, or if no sensor would show the motion.
            unheard = [
                f"{each.name} cannot be reached"
                for each in servers
                if (robot.is_new or (sensor is None and isinstance(each, Action)))
                and not each.present
            ]
            busy = [_describe_work(each) for each in movers if each.is_busy]
            silent = [f"{each.name} has not answered the cancel" for each in unanswered()]
            if why := _first([*unheard, *busy, *silent]):
                if sensor:
                    sensor.restart()
                return why
            return self._why_not_at_rest(sensor) if sensor else None

        for rank in ranks:
            yield from _cancel_rank(rank)
        if sensor:
            sensor.restart()
        found_at = robot.began + DISCOVERY_S if len(movers) > len(set(servers)) else began
        asked_at = monotonic()
        while (why := why_not_stopped()) or monotonic() < found_at:
            patience_s = min(sensor.stretch(sensor.settle_s), longest_s) if sensor else longest_s
            if why and monotonic() > max(began + patience_s, found_at):
                self._report_doubt(f"{patience_s:.2g} s after the stop, {why}", LATE_STOP_S)
            # After a doubt the host goes on, and this stop must not cancel its later goals.
            if "doubt" not in self._reported:
                for watcher in chain(*ranks):
                    watcher.cancel_until_ended(watcher.active)
                if monotonic() > asked_at + CANCEL_AGAIN_S:
                    asked_at = monotonic()
                    for action in unanswered():
                        action.cancel_all()
            yield
        self._report("ended", status="succeeded")

    def _prepare(
        self, server: Action | Service, sensors: list[RestSensor]
    ) -> Generator[None, None, Any]:
        """Build the goal or the request, and wait for its server and its rest sensors.

        Return the message to send, or None if the job has ended with nothing sent.
        """
        try:
            message = server.prepare(self._request["fields"])
        except Refusal as refusal:
            self._report("ended", status="invalid_goal", message=f"For {server.name}, {refusal}")
            return None
        yield from self._await_presence([server], sensors)
        if self._cancelled:
            self._report("ended", status="canceled", result={})
        elif problems := self._describe_missing([server], sensors):
            status = "sensor_silent" if server.present else "server_absent"
            self._report("ended", status=status, message=" ".join(problems))
        else:
            return message
        return None

    def _follow(self, action: Action, goal: Goal, sensors: list[RestSensor]) -> Iterator[None]:
        """Report on a goal until it ends, and then wait for rest."""
        while goal.end is None:
            now = monotonic()
            self._relay(goal, now)
            if not goal.accepted and now - goal.sent_at > self._robot.connect_s:
                self._report_doubt(f"{action.name} has not answered the goal, which may be running")
            elif not action.present:
                self._report_doubt(f"{action.name} has left the graph with the goal unfinished")
            elif silence := _first(sensor.why_silent(now) for sensor in sensors):
                self._report_doubt(f"{silence}, so the goal is being cancelled")
            yield
        if goal.end == "lost":
            self._report_doubt(
                f"{action.name} no longer knows the goal: it may have been restarted"
            )
        elif goal.end == "rejected":
            message = f"{action.name} rejected the goal. Is the goal valid, and its node active?"
            self._report("ended", status="rejected", message=message)
        else:
            self._relay(goal, math.inf)
            ranks = [self._robot.ranks[name] for name in self._request["resources"]]
            began = -math.inf if self._request["op"] == "adopt" else goal.sent_at
            orphans = Orphans(action, ranks, began, goal.end)
            yield from self._await_rest(action, sensors, goal.end, orphans)
            self._report(
                "ended",
                status=goal.end,
                result=to_plain(goal.result),
                feedback=to_plain(goal.feedback) if goal.feedback else {},
                cut_short=[each.name for each in orphans.delegates if each.canceled_at > began],
            )

    def _relay(self, goal: Goal, now: float) -> None:
        """Report the goal's acceptance, the answer to its cancel, and its feedback when due."""
        if goal.accepted:
            self._report("accepted")
        if goal.cancel_answer:
            self._report("cancel_answer", answer=goal.cancel_answer)
        if goal.feedback is not self._relayed and now >= self._feedback_due:
            self._robot.send(id=self._id, event="feedback", fields=to_plain(goal.feedback))
            self._relayed, self._feedback_due = goal.feedback, now + FEEDBACK_EVERY_S

    def _await_rest(
        self,
        server: Action | Service,
        sensors: list[RestSensor],
        status: str,
        orphans: Orphans | None = None,
    ) -> Iterator[None]:
        """Report the terminal status, and wait until no orphan is left and rest is measured."""
        self._report("terminal", status=status, warnings=_slow_clock_warnings(sensors))
        ended_at = monotonic()
        for sensor in sensors:
            sensor.restart()
        while True:
            waited_s = monotonic() - ended_at
            if busy_delegates := orphans.cancel_remaining() if orphans else []:
                for sensor in sensors:
                    sensor.restart()
            restless = {each: why for each in sensors if (why := self._why_not_at_rest(each))}
            if not (restless or busy_delegates):
                return
            is_late = [each for each in restless if waited_s > each.stretch(each.settle_s)]
            if is_late or (not sensors and waited_s > UNMEASURED_S):
                why = _describe_work(busy_delegates[0]) if busy_delegates else restless[is_late[0]]
                if orphans and (other := orphans.other_clients_action()):
                    why = f"another client has a goal on {other.name}, and {why}"
                self._report_doubt(f"{server.name} said {status}, but {waited_s:.2g} s on, {why}")
            yield

    def _why_not_at_rest(self, sensor: RestSensor) -> str | None:
        """Return why the sensor has seen no rest, with any cause besides motion, or None."""
        if (why := sensor.why_not_at_rest(monotonic())) is None:
            return None
        if (count := len(self._robot.feeds[sensor.topic].publishers)) > 1:
            why += f" ({count} nodes publish it, and they may disagree)"
        return f"{why}: {slow}" if (slow := sensor.describe_slow_clock()) else why

    def _await_presence(
        self, servers: Iterable[Action | Service], sensors: Iterable[RestSensor]
    ) -> Iterator[None]:
        """Wait until the servers are found and the sensors are heard, for at most `connect_s`."""

        def all_present() -> bool:
            heard = not any(sensor.why_silent(monotonic()) for sensor in sensors)
            return heard and all(server.present for server in servers)

        return _until(lambda: self._cancelled or all_present(), self._robot.connect_s)

    def _describe_missing(
        self, servers: Iterable[Action | Service], sensors: Iterable[RestSensor]
    ) -> list[str]:
        """Return a message for the user about each absent server and each silent sensor."""
        problems = [
            why_absent(self._robot.node.ros, each.noun, each.name, each.type_name)
            for each in servers
            if not each.present
        ]
        for sensor in sensors:
            if silence := sensor.why_silent(monotonic()):
                cause = self._robot.feeds[sensor.topic].why_unheard()
                advice = (
                    f"It {cause}." if cause else sensor.why_unusable() or "Its stamps must advance."
                )
                problems.append(
                    f"{silence}, so a stop could not be seen. {advice}"
                    " Start its publisher, or mend `rest`."
                )
        return problems

    def _report_doubt(self, message: str, watch_s: float = LATE_WATCH_S) -> None:
        """Report that a stop cannot be seen, and cancel the job. Only the first doubt counts.

        The job watches for `watch_s` more, and is abandoned if it has not ended by then.
        """
        if "doubt" not in self._reported:
            self._give_up_at = monotonic() + watch_s
            self.cancel()
            self._report("doubt", message=message)

    def _report(self, event: str, **fields: Any) -> None:
        """Send an event to the host, unless it repeats the last event of its kind."""
        if self._reported.get(event) != fields:
            self._reported[event] = fields
            self._robot.send(id=self._id, event=event, **fields)


def _cancel_rank(rank: list[ActionWatcher]) -> Iterator[None]:
    """Cancel all goals of one rank, and wait a short time for them to end.

    Outer ranks must go first. A server whose delegate is cancelled before it takes that for a
    success, or starts its next leg.
    """
    for watcher in rank:
        watcher.cancel_all()
    return _until(lambda: not any(watcher.is_busy for watcher in rank), RANK_S)


def _describe_work(server: ActionWatcher | Service) -> str:
    if isinstance(server, ActionWatcher) and not server.canceller.service_is_ready():
        return f"{server.name} has left the graph with a goal unfinished"
    return f"{server.name} has work that goes on"


def _slow_clock_warnings(sensors: Iterable[RestSensor]) -> list[str]:
    advice = "A cancel is unconfirmed until then, unless --cleanup-ms allows for it."
    return [f"{slow}. {advice}" for sensor in sensors if (slow := sensor.describe_slow_clock())]


def _until(condition: Callable[[], bool], patience_s: float) -> Iterator[None]:
    """Yield until the condition holds, or the time is up."""
    deadline = monotonic() + patience_s
    while not condition() and monotonic() < deadline:
        yield


def _first(problems: Iterable[str | None]) -> str | None:
    return next(filter(None, problems), None)
