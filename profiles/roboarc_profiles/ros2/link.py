"""Keeps a child process running, and carries jobs to it and their reports back."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import trio

from roboarc import RoboArcError, Site

from .plan import Plan
from .process import START_S, Child, ChildMessage, check_answer, open_child

SILENT_S = 5.0  # A child says that it is alive every second.
FIRST_PAUSE_S = 0.1
LONGEST_PAUSE_S = 10.0


class Job:
    """The host's end of one job of the child. child/jobs.py lists the jobs and their events.

    `received` has the latest message of each event. `listener` is called with every message.
    """

    def __init__(
        self,
        listener: Callable[[ChildMessage], None] | None = None,
        goal_id_prefix: str = "",
        **request: Any,
    ) -> None:
        self.id = (goal_id_prefix + os.urandom(16).hex())[:32]  # For a goal, its UUID too.
        self.request = {"id": self.id, **request}
        self.received: dict[str, ChildMessage] = {}
        self._listener = listener
        self._waiters = trio.lowlevel.ParkingLot()

    def receive(self, message: ChildMessage) -> None:
        self.received[message["event"]] = message
        if self._listener:
            self._listener(message)
        self._waiters.unpark_all()

    def doubt(self, message: str) -> None:
        """Record that the job's end cannot be seen, unless a doubt is already recorded."""
        if "doubt" not in self.received:
            self.receive({"event": "doubt", "message": message})

    async def until(self, *events: str) -> None:
        """Wait for one of these events, or for `ended` or `doubt`."""
        while self.received.keys().isdisjoint((*events, "ended", "doubt")):
            await self._waiters.park()


class Link:
    """The connection to the current child. One that dies, hangs or must rejoin is replaced."""

    def __init__(self, plan: Plan, site: Site) -> None:
        self.plan = plan
        self._site = site
        self._child: Child | None = None
        self._up = trio.Event()
        self._jobs: dict[str, Job] = {}
        # The senses found to be streams. A new child would take a hung one for a latched value.
        self._streams: set[str] = set()
        self._unfinished: object = {}  # Every client's goals, as the last child knew them.
        self._unadopted: set[str] = set()  # The jobs of a lost child that no new one has yet.
        self._adoption = trio.lowlevel.ParkingLot()
        self._missed: str | None = None  # Set from a rejoin until the next child serves.

    @property
    def is_up(self) -> bool:
        return self._child is not None

    async def wait_until_up(self) -> None:
        """Wait until there is a child, for at most `connect_ms`."""
        with trio.move_on_after(self.plan.settings.connect_ms / 1000):
            while not self.is_up:
                await self._up.wait()

    async def wait_until_adopted(self) -> None:
        """Wait until a new child has taken a lost one's goals, for at most `connect_ms`."""
        with trio.move_on_after(self.plan.settings.connect_ms / 1000):
            while self._unadopted:
                await self._adoption.park()

    def start(self, job: Job) -> None:
        """Send a job to the child. The link must be up: a job never waits for a later child."""
        assert self._child is not None
        self._jobs[job.id] = job
        self._child.send(**job.request)

    def cancel(self, job: Job) -> None:
        if self._child:  # With no child, the next one adopts the goal and cancels it.
            self._child.send(op="cancel", id=job.id)

    async def run(self, task_status: trio.TaskStatus[RoboArcError | None]) -> None:
        """Run one child after another, until cancelled.

        `nursery.start` returns None once the first child is open. If that child cannot be opened,
        it returns the error, and this task ends.
        """
        if refusal := await self._serve_one_child(task_status):
            task_status.started(refusal)
            return
        pause_s = FIRST_PAUSE_S
        while True:
            why = refusal or "the process that holds rclpy has ended or hung."
            if self._missed and not refusal:
                why = f"{self._missed} is back, but the process that holds rclpy misses it."
            self._site.notify(f"ros2: {why} Starting it again.")
            await trio.sleep(pause_s)
            began = trio.current_time()
            refusal = await self._serve_one_child()
            lasted = trio.current_time() - began > LONGEST_PAUSE_S
            pause_s = FIRST_PAUSE_S if lasted else min(pause_s * 2, LONGEST_PAUSE_S)

    async def _serve_one_child(
        self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
    ) -> RoboArcError | None:
        """Start a child, and read its messages until it dies. Return any error in opening it."""
        python, refusal = self.plan.settings.python, None
        try:
            async with open_child(python, self._site.notify) as child:
                child.send(**self.plan.open_request(self._streams, self._unfinished))
                if (opened := await child.receive(START_S)) is None:
                    child.process.kill()
                self.plan.check_against(check_answer(opened, python)["types"])
                self._start_serving(child)
                task_status.started()
                while not self._missed and (message := await child.receive(SILENT_S)):
                    self._on_message(message)
                child.process.kill()
                self._on_child_lost()
        except* RoboArcError as group:
            refusal = RoboArcError(str(group.exceptions[0]))
        return refusal

    def _start_serving(self, child: Child) -> None:
        """Let the child take jobs, and have it adopt the goals of the child before it."""
        child.send(op="serve")
        for job in self._jobs.values():
            child.send(**job.request | {"op": "adopt", "accepted": "accepted" in job.received})
        self._child, self._missed = child, None
        self._up.set()

    def _on_child_lost(self) -> None:
        """Make rest unknown, put every job in doubt, and keep the goals for the next child."""
        self._child, self._up = None, trio.Event()
        self._site.sense(**dict.fromkeys(self.plan.rest_sensors.values()))
        for job in self._jobs.values():
            job.doubt("the process that holds rclpy has ended or hung")
        self._jobs = {key: job for key, job in self._jobs.items() if job.request["op"] == "goal"}
        self._unadopted = set(self._jobs)

    def _on_message(self, message: ChildMessage) -> None:
        if message["event"] == "sensed":
            self._sense(message)
        elif message["event"] == "stream":
            self._streams.add(message["sense"])
        elif message["event"] == "notice":
            self._site.notify(f"ros2: {message['message']}")
        elif message["event"] == "alive":
            self._unfinished = message["unfinished"]
        elif message["event"] == "rejoin":
            # A new child would put every job in doubt. This one asks again in a second.
            if all("doubt" in job.received for job in self._jobs.values()):
                self._missed = message["missed"]
        elif job := self._jobs.get(message.get("id", "")):
            self._unadopted.discard(job.id)
            self._adoption.unpark_all()
            if message["event"] in ("ended", "abandoned"):
                del self._jobs[job.id]
            if message["event"] == "abandoned":
                job.doubt("no end was seen")
            job.receive(message)

    def _sense(self, message: ChildMessage) -> None:
        name, value = message["sense"], message["value"]
        if time.monotonic() - message["at"] > (self.plan.senses[name].max_age_ms or 0) / 1000:
            return  # The reading grew stale in the socket while this process was stalled.
        topic = self.plan.settings.topics.get(name)
        if value is not None and topic and isinstance(topic.scale, int | float):
            value *= topic.scale
        # The host says what is wrong with a bad reading, and makes the sense unknown.
        with suppress(RoboArcError):
            self._site.sense(**{name: value})
