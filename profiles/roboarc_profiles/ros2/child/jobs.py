"""What the host asks of an open child. Each job is a generator, which yields while it waits.

| `op` | |
|---|---|
| `check` | Waits for every server, rest sensor and topic. |
| `goal`, `call` | Runs an action or a service to its end, and then to rest. |
| `adopt` | Cancels a goal of an earlier child, and follows it likewise. |
| `stop` | Cancels all that could move a resource, and waits for rest. |

A job reports `accepted`, `feedback`, `cancel_answer` and `terminal` as they come, and `doubt` when
it cannot tell that the robot has stopped. It watches on after a doubt. Its last word is `ended`,
which says that nothing of it moves, or `abandoned`.
"""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from time import monotonic
from typing import TYPE_CHECKING, Any

from .graph import why_absent
from .messages import Refusal, plain
from .rest import RestSensor
from .servers import Action, Goal, Service

if TYPE_CHECKING:
    from .robot import Robot

FEEDBACK_EVERY_S = 0.1
FIRST_READING_S = 2.0
LATE_WATCH_S = 600.0


class Job:
    def __init__(self, robot: "Robot", request: dict[str, Any]) -> None:
        self._robot = robot
        self._request = request
        self._id: str = request["id"]
        self._cancelled = False
        self._goal: Goal | None = None
        self._told: dict[str, Any] = {}
        self._feedback_due = 0.0
        self._give_up_at = math.inf
        self._steps: Iterator[None] = getattr(self, f"_{request['op']}_steps")()

    def advance(self, now: float) -> bool:
        """Whether it goes on."""
        if now < self._give_up_at and next(self._steps, "over") is None:
            return True
        if "ended" not in self._told:
            self._tell("abandoned")
        return False

    def cancel(self) -> None:
        self._cancelled = True
        if self._goal:
            self._goal.cancel()

    def _check_steps(self) -> Iterator[None]:
        robot = self._robot
        servers, sensors = robot.servers.values(), robot.sensors.values()

        def has_first_readings() -> bool:
            known = all(sensor.moves(monotonic()) is not None for sensor in sensors)
            return known and all(topic.was_heard for topic in robot.topics)

        yield from self._await_presence(servers, sensors)
        problems = self._absences(servers, sensors)
        if not problems:
            yield from _until(lambda: all(t.is_published for t in robot.topics), robot.connect_s)
            yield from _until(has_first_readings, FIRST_READING_S)
        warnings = [topic.why_unheard() for topic in robot.topics if not topic.was_heard]
        self._tell("ended", problems=problems, warnings=warnings)

    def _goal_steps(self) -> Iterator[None]:
        action, sensors = self._robot.action(self._request), self._robot.sensors_of(self._request)
        if (message := (yield from self._prepare(action, sensors))) is not None:
            self._goal = action.start(bytes.fromhex(self._id), message)
            yield from self._follow(action, self._goal, sensors)

    def _adopt_steps(self) -> Iterator[None]:
        action, sensors = self._robot.action(self._request), self._robot.sensors_of(self._request)
        self._doubt("the process that sent the goal has ended")
        while not action.present:
            yield
        goal = action.adopt(bytes.fromhex(self._id), accepted=self._request["accepted"])
        yield from self._follow(action, goal, sensors)

    def _call_steps(self) -> Iterator[None]:
        service, sensors = self._robot.service(self._request), self._robot.sensors_of(self._request)
        if (message := (yield from self._prepare(service, sensors))) is None:
            return
        call = service.start(message)
        while not call.response.done():
            if self._cancelled:
                self._tell("cancel_answer", answer="refused")
                self._give_up_at = min(self._give_up_at, monotonic() + LATE_WATCH_S)
            if not service.present:
                self._doubt(f"{service.name} has left the graph without answering")
            yield
        yield from self._end_at_rest(service, sensors, "succeeded", call.response.result())

    def _stop_steps(self) -> Iterator[None]:
        robot, resource = self._robot, self._request["resource"]
        sensor, servers = robot.sensors[resource], robot.movers[resource]
        actions = [server for server in servers if isinstance(server, Action)]
        work = [each for server in servers for each in server.work]
        for goal in work:
            if isinstance(goal, Goal):
                goal.cancel()
        for canceller in [action.canceller for action in actions] + robot.also_cancel[resource]:
            canceller.cancel_all()

        def unrest() -> str | None:
            work.extend(goal for action in actions for goal in action.adopt_strangers())
            # A server that a new child has yet to find may have a goal.
            finding = robot.is_new and not all(server.present for server in servers)
            if finding or any(each.live for each in work):
                sensor.restart()
                return f"{' or '.join(server.name for server in servers)} has work that goes on"
            return sensor.unrest(monotonic())

        sensor.restart()
        yield from _until(lambda: not unrest(), sensor.settle_s)
        if why := unrest():
            self._doubt(f"{sensor.settle_s:g} s after the stop, {why}")
        else:
            self._tell("ended", status="succeeded")

    def _prepare(
        self, server: Action | Service, sensors: list[RestSensor]
    ) -> Generator[None, None, Any]:
        """The message to send. None if the job has ended instead, with nothing sent."""
        try:
            message = server.prepare(self._request["fields"])
        except Refusal as refusal:
            self._tell("ended", status="invalid_goal", message=f"For {server.name}, {refusal}")
            return None
        yield from self._await_presence([server], sensors)
        if self._cancelled:
            self._tell("ended", status="canceled", result={})
        elif problems := self._absences([server], sensors):
            status = "sensor_silent" if server.present else "server_absent"
            self._tell("ended", status=status, message=" ".join(problems))
        else:
            return message
        return None

    def _follow(self, action: Action, goal: Goal, sensors: list[RestSensor]) -> Iterator[None]:
        while goal.end is None:
            now = monotonic()
            self._relay(goal, now)
            if not goal.accepted and now - goal.sent_at > self._robot.connect_s:
                self._doubt(f"{action.name} has not answered the goal, which may be running")
            elif not action.present:
                self._doubt(f"{action.name} has left the graph with the goal unfinished")
            elif silence := _first(sensor.silence(now) for sensor in sensors):
                self._doubt(f"{silence}, so the goal is being cancelled")
            yield
        if goal.end == "lost":
            self._doubt(f"{action.name} no longer knows the goal: it may have been restarted")
        elif goal.end == "rejected":
            message = f"{action.name} rejected the goal. Is its node active?"
            self._tell("ended", status="rejected", message=message)
        else:
            self._relay(goal, math.inf)
            yield from self._end_at_rest(action, sensors, goal.end, goal.result)

    def _relay(self, goal: Goal, now: float) -> None:
        if goal.accepted:
            self._tell("accepted")
        if goal.cancel_answer:
            self._tell("cancel_answer", answer=goal.cancel_answer)
        if goal.feedback is not None and now >= self._feedback_due:
            self._robot.line.send(id=self._id, event="feedback", fields=plain(goal.feedback))
            goal.feedback, self._feedback_due = None, now + FEEDBACK_EVERY_S

    def _end_at_rest(
        self, server: Action | Service, sensors: list[RestSensor], status: str, result: Any
    ) -> Iterator[None]:
        self._tell("terminal", status=status)
        ended_at = monotonic()
        for sensor in sensors:
            sensor.restart()
        while unrest := {each: why for each in sensors if (why := each.unrest(monotonic()))}:
            for sensor, why in unrest.items():
                if monotonic() - ended_at > sensor.settle_s:
                    self._doubt(f"{server.name} said {status}, but {sensor.settle_s:g} s on, {why}")
            yield
        self._tell("ended", status=status, result=plain(result))

    def _await_presence(
        self, servers: Iterable[Action | Service], sensors: Iterable[RestSensor]
    ) -> Iterator[None]:
        def all_present() -> bool:
            heard = not any(sensor.silence(monotonic()) for sensor in sensors)
            return heard and all(server.present for server in servers)

        return _until(lambda: self._cancelled or all_present(), self._robot.connect_s)

    def _absences(
        self, servers: Iterable[Action | Service], sensors: Iterable[RestSensor]
    ) -> list[str]:
        return [why_absent(self._robot.node, each) for each in servers if not each.present] + [
            f"{silence}, so a stop could not be seen. Start its publisher, or mend `rest`."
            " Its stamps must advance."
            for sensor in sensors
            if (silence := sensor.silence(monotonic()))
        ]

    def _doubt(self, message: str) -> None:
        if "doubt" not in self._told:
            self._give_up_at = monotonic() + LATE_WATCH_S
            self.cancel()
            self._tell("doubt", message=message)

    def _tell(self, event: str, **fields: Any) -> None:
        """Unless that is what it last told."""
        if self._told.get(event) != fields:
            self._told[event] = fields
            self._robot.line.send(id=self._id, event=event, **fields)


def _until(condition: Callable[[], bool], patience_s: float) -> Iterator[None]:
    deadline = monotonic() + patience_s
    while not condition() and monotonic() < deadline:
        yield


def _first(problems: Iterable[str | None]) -> str | None:
    return next(filter(None, problems), None)
