"""The loop of an open child, which makes every rclpy call.

Calls from any other thread lose a reply now and then, and a lost reply can be a moving robot.
"""

import threading
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any

from .jobs import Job
from .robot import Robot
from .scout import Scout
from .servers import UNANSWERED_S, Goal

LONGEST_WAIT_S = 0.01  # The longest that a topic's message may lie unread.
ALIVE_EVERY_S = 1.0
LAST_JOBS_S = 1.5  # How long jobs may go on once the host is gone and every cancel is accepted.


class Loop:
    """Turns the host's requests into jobs, and advances the jobs and the robot."""

    def __init__(self, robot: Robot, receive: Callable[[], dict[str, Any] | None]) -> None:
        self._robot = robot
        self._receive = receive
        self._requests: deque[dict[str, Any] | None] = deque()
        self._wake = robot.node.ros.create_guard_condition(lambda: None)
        self._scout = Scout(robot)
        self._jobs: dict[str, Job] = {}
        self._early_ids: set[str] = set()  # The ids of all jobs from while the child was new.

    def run(self) -> None:
        """Serve the host until it closes or dies, and then cancel every goal of ours."""
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self._serve_host()
        finally:
            self._finish_without_host()
            self._scout.close()

    def _listen(self) -> None:
        """Read the host's requests, in a thread, and wake the loop for each."""
        while True:
            self._requests.append(request := self._receive())
            if request is None:
                return
            self._wake.trigger()

    def _serve_host(self) -> None:
        robot, alive_due = self._robot, 0.0
        while True:
            robot.node.spin(LONGEST_WAIT_S)
            while self._requests:
                if (request := self._requests.popleft()) is None:
                    return
                if request["op"] != "cancel":
                    self._jobs[request["id"]] = Job(robot, request)
                elif job := self._jobs.get(request["id"]):
                    job.cancel()
            if robot.is_new:
                self._cancel_leftovers()
            self._advance(now := monotonic())
            if now >= alive_due:
                self._say_alive()
                alive_due = now + ALIVE_EVERY_S

    def _say_alive(self) -> None:
        """Tell the host what a next child should know, and ask for one if that would help."""
        robot = self._robot
        robot.send(event="alive", unfinished=robot.unfinished())
        if self._scout.missed and not robot.works_for_us:
            robot.send(event="rejoin", missed=min(self._scout.missed).partition("/_action/")[0])

    def _advance(self, now: float) -> None:
        # Before the jobs, so that the host knows of rest when it hears that a stop has ended.
        self._robot.advance(now)
        self._scout.advance(now)
        self._jobs = {key: job for key, job in self._jobs.items() if job.advance(now)}

    def _cancel_leftovers(self) -> None:
        """Adopt and cancel the goals of an earlier host that was killed together with its child."""
        robot = self._robot
        self._early_ids.update(self._jobs)
        for name, action in robot.actions.items():
            for job_id in (
                each.hex() for each in action.active if each.startswith(robot.goal_id_prefix)
            ):
                if job_id not in self._early_ids:
                    resources = [each for each, movers in robot.movers.items() if action in movers]
                    request = {"op": "adopt", "id": job_id, "name": name, "resources": resources}
                    self._jobs[job_id] = Job(robot, request | {"accepted": True})
                    message = f"cancelling a goal of ours that was left on {name}"
                    robot.send(event="notice", message=message)

    def _finish_without_host(self) -> None:
        """Cancel all our goals, and keep asking until their servers agree, or the time is up."""
        for goal in self._goals():
            goal.cancel()
        for job in self._jobs.values():
            job.cancel()
        began = disputed_at = now = monotonic()
        while now - began < UNANSWERED_S:
            is_adopting = self._robot.is_new and any(job.is_adopting for job in self._jobs.values())
            goals = self._goals()
            if is_adopting or any(goal.may_move and goal.awaits_agreement for goal in goals):
                disputed_at = now
            elif not self._jobs or now - disputed_at > LAST_JOBS_S:
                return
            self._robot.node.spin(LONGEST_WAIT_S)
            self._advance(now := monotonic())

    def _goals(self) -> list[Goal]:
        return [goal for action in self._robot.actions.values() for goal in action.goals.values()]
