"""`roboarc fleet run` without `--detach`: says why a mission waits, and then shows its run."""

import math
from collections.abc import AsyncIterator
from contextlib import suppress

import click
import trio

from roboarc.cli.fleet import ordering
from roboarc.cli.hosts import local_run
from roboarc.cli.hosts.remote_run import RemoteRun
from roboarc.cli.hosts.signals import HANDOVER_S, Demand, Escalation, receiving, stop_signals
from roboarc.contracts.results import State
from roboarc.contracts.text import printable
from roboarc.errors import RoboArcError, StopNotConfirmed
from roboarc.fleet.desk import Desk
from roboarc.fleet.missions import Order
from roboarc.fleet.standing import Standing
from roboarc.fleet.temporal import NoTemporal

FIRST_POLL_S = 0.05
POLL_S = 1.0
EXPLAIN_EVERY_S = 2.0
LAST_EVENTS_S = 3.0  # How long the run's view may go on once the mission's end is known.
CANCELLING = "cancelling this mission. Ctrl-C stops waiting; `roboarc fleet stop` stops the robots"


async def follow_mission(desk: Desk, key: str, order: Order, priority: int, as_json: bool) -> bool:
    """Queue a mission and follow it to its end. Return whether it succeeded."""
    follower = _Follower(desk, key, order, local_run.choose_display(as_json, when_piped="events"))
    with receiving(stop_signals()) as signals:
        standing = await follower.follow(signals, priority)
    if standing is None:
        follower.say(f"stop NOT confirmed: the end of {key} was not seen")
    else:
        follower.say(str(standing))
    return standing is not None and standing.state is State.SUCCEEDED


class _Follower:
    """Follows one mission. It waits out any silence, since that is no end."""

    def __init__(self, desk: Desk, key: str, order: Order, display: local_run.Display) -> None:
        self._desk = desk
        self._key = key
        self._order = order
        self._display = display
        self._run: RemoteRun | None = None
        self._is_shown = trio.Event()  # To its end.
        self._is_sent = trio.Event()
        self._is_queued = True
        self._is_cancelled = False
        self._last_line = ""

    def say(self, line: str) -> None:
        if line != self._last_line:
            self._last_line = line
            if self._run and not self._is_shown.is_set():
                self._run.log.notify(line)
            else:
                with suppress(OSError):  # The terminal has gone, and the cancel must go on.
                    click.echo(printable(line), err=True)

    async def follow(self, signals: AsyncIterator[int], priority: int) -> Standing | None:
        """Queue the mission. Return how it ended, or None if a person would wait no longer."""
        standing = None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._handle_signals, signals, nursery)
            await self._submit(priority)
            nursery.start_soon(self._explain_the_wait)
            standing = await self._watch(nursery)
            if self._run:
                with trio.move_on_after(LAST_EVENTS_S):
                    await self._is_shown.wait()
            nursery.cancel_scope.cancel()
        return standing

    async def _submit(self, priority: int) -> None:
        try:
            if await ordering.submit(self._desk, self._key, self._order, priority):
                self.say(f"{self._key}: queued")
        except StopNotConfirmed as error:
            if not self._is_cancelled:
                raise
            self.say(str(error).replace("\n", "; "))
        self._is_sent.set()

    async def _watch(self, nursery: trio.Nursery) -> Standing:
        pause = FIRST_POLL_S
        while True:
            try:
                standing = await self._desk.look(self._key)
            except NoTemporal as error:
                self.say(f"still trying: {error}")
            else:
                self._is_queued = standing.state is State.QUEUED and not standing.run_id
                robot = standing.robot or ""
                if robot in self._desk.clients and standing.run_id and not self._run:
                    self._begin_showing(robot, standing.run_id, nursery)
                if standing.is_over:
                    return standing
                if standing.state == "unknown":
                    self.say(str(standing))
            with trio.move_on_after(pause := min(pause * 1.3, POLL_S)):
                if self._is_shown.is_set():
                    await trio.sleep_forever()
                await self._is_shown.wait()

    def _begin_showing(self, robot: str, run_id: str, nursery: trio.Nursery) -> None:
        async def show(run: RemoteRun) -> None:
            answering = local_run.choose_answering({}, self._display)
            try:
                async with (
                    client.follow_log(after=None) as updates,
                    run.shown(self._display, answering, robot),
                ):
                    await run.mirror(updates, answering, give_up_s=math.inf)
            finally:
                self._is_shown.set()

        client = self._desk.clients[robot]
        self.say(f"{self._key}: {robot} has taken it, as {run_id}")
        self._run = RemoteRun(client, run_id, is_behind=True)
        nursery.start_soon(show, self._run)

    async def _explain_the_wait(self) -> None:
        told: dict[str, str] = {}
        while True:
            await trio.sleep(EXPLAIN_EVERY_S)
            obstacles = await self._desk.obstacles(self._order) if self._is_queued else {}
            for robot, why in obstacles.items():
                if self._is_queued and told.get(robot) != why:
                    self.say(f"{robot} does not take it now: {why}")
            told = obstacles

    async def _handle_signals(self, signals: AsyncIterator[int], nursery: trio.Nursery) -> None:
        escalation, delivered = Escalation(stop=Demand.CANCEL), trio.Event()

        async def cancel() -> None:
            await self._is_sent.wait()
            while not delivered.is_set():
                try:
                    await self._desk.cancel(self._key)
                    delivered.set()
                except RoboArcError as error:
                    self.say(f"Temporal has not had the cancel; still trying: {error}")
                    await self._desk.cancel_at_the_hosts(self._key)
                    await trio.sleep(POLL_S)

        async for number in signals:
            match escalation.demand(number, trio.current_time()):
                case Demand.CANCEL:
                    self._is_cancelled = True
                    self.say(CANCELLING)
                    nursery.start_soon(cancel)
                    if self._run:  # The robot need not wait for Temporal.
                        nursery.start_soon(self._run.cancel)
                case Demand.EXIT:
                    with trio.move_on_after(HANDOVER_S):
                        await delivered.wait()
                    if not delivered.is_set():
                        self.say(f"{self._key} may NOT have been cancelled")
                    nursery.cancel_scope.cancel()
