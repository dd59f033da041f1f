"""Watches and stops a fleet's hosts, in a thread that outlasts each screen."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Self

import trio

from roboarc.contracts.status import Verdict
from roboarc.fleet.file import Fleet, Member
from roboarc.fleet.hosts import mix_ups, open_clients
from roboarc.fleet.overview import RobotRow, look_at
from roboarc.fleet.stopping import ANSWER_S, STOPPED, RobotStop, take_a_last_look
from roboarc.support.clock import uptime
from roboarc_tui.model.connection import STOP_ALL, StopRequest

POLL_S = 1.0
STALE_AFTER_S = POLL_S + ANSWER_S
LAST_S = 2.0  # What a stop that is on its way still gets, once the dashboard is to end.


class FleetSource:
    """Each robot's row, and the latest stop. Within its `with` block, any thread may use it."""

    def __init__(self, fleet: Fleet, *, read_only: bool = False) -> None:
        self.fleet = fleet
        self.read_only = read_only
        self.stops: dict[str, RobotStop] = {}
        """For every robot, or for none. It is replaced, and never changed."""
        self._taken_over: dict[str, tuple[RobotStop, trio.CancelScope]] = {}  # Replaced, too.
        self._lost: list[str] = []
        self._stopped_at = 0.0
        self._heard: dict[str, tuple[float, RobotRow]] = {}  # With the time of asking.
        self._log_ids: dict[str, str] = {}
        self._mix_ups: dict[str, str] = {}
        self._look_again = {name: trio.Event() for name in fleet.robots}
        self._stopping: dict[str, trio.CancelScope] = {}
        self._thread = threading.Thread(target=trio.run, args=[self._serve], daemon=True)
        self._opened = threading.Event()
        self._closing = trio.CancelScope()

    def __enter__(self) -> Self:
        self._thread.start()
        self._opened.wait()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        """End the thread. A stop that is on its way gets `LAST_S` more."""
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(self._closing.cancel)
        self._thread.join()

    def row(self, name: str) -> RobotRow:
        """Return a robot's row. It is unknown unless the host has only just given it."""
        member = self.fleet.robots[name]
        if name not in self._heard:
            return RobotRow.unknown(member, "connecting")
        if trouble := self._mix_ups.get(name):
            return RobotRow.unknown(member, trouble)
        asked_at, row = self._heard[name]
        if row.alarms is not None and uptime() - asked_at > STALE_AFTER_S:
            return RobotRow.unknown(member, f"no answer from {member.url}")
        return row

    def rows(self) -> list[RobotRow]:
        return [self.row(name) for name in self.fleet.robots]

    def verdict_now(self, stop: RobotStop) -> Verdict | None:
        """Return the host's present verdict, if it has taken this stop and been asked since."""
        asked_at, _ = self._heard.get(name := stop.member.name, (0.0, None))
        return self.row(name).verdict if stop.is_delivered and asked_at > self._stopped_at else None

    @property
    def stop_age(self) -> float:
        return uptime() - self._stopped_at

    def stop_all(self) -> None:
        """Send a stop-all to every robot, and keep sending each until it arrives."""
        if not self.read_only:
            self._token.run_sync_soon(self._begin_stops)

    def take_over(self, name: str, request: StopRequest) -> None:
        """Warn of what a robot's own dashboard has not delivered. Keep sending a stop-all."""
        if request == STOP_ALL:
            self._token.run_sync_soon(self._begin_one_stop, name)
        else:
            self._lost.append(f"{name}: {request.not_delivered}.")

    @property
    def warnings(self) -> list[str]:
        """A line for each request that was taken over, and that its host is not known to have."""
        missed = (name for name, (stop, _) in self._taken_over.items() if not stop.is_delivered)
        return [*(f"{name}: {STOP_ALL.not_delivered}." for name in missed), *self._lost]

    def dismiss(self) -> None:
        """Forget the warnings, or else the latest stop. What has not arrived is given up."""
        self._token.run_sync_soon(self._give_up_warnings if self.warnings else self._give_up)

    def left_undone(self) -> Iterator[str]:
        """After `close`, yield a line for each stop that is not dismissed or known to hold."""
        yield from self.warnings
        for name, stop in self.stops.items():
            if stop.verdict not in STOPPED:
                yield f"{name}: {stop}"

    # In the thread

    async def _serve(self) -> None:
        self._token = trio.lowlevel.current_trio_token()
        async with open_clients(self.fleet, "dashboard") as self._clients:
            async with trio.open_nursery() as self._senders:
                self._opened.set()
                with self._closing:
                    async with trio.open_nursery() as watchers:
                        for member in self.fleet.robots.values():
                            watchers.start_soon(self._watch, member)
                self._senders.cancel_scope.relative_deadline = LAST_S
            await take_a_last_look(self.stops.values(), self._clients)

    async def _watch(self, member: Member) -> None:
        """Keep a robot's row fresh. That also keeps a connection open for its stop."""
        name = member.name
        while True:
            asked_at, self._look_again[name] = uptime(), trio.Event()
            try:
                row = await look_at(member, self._clients[name], ANSWER_S)
            except Exception as error:  # Whatever one host answers, the stop key must work.
                row = RobotRow.unknown(member, repr(error))
            if row.log_id and row.log_id != self._log_ids.get(name):
                self._log_ids[name] = row.log_id
                self._mix_ups = mix_ups(self._log_ids)
            self._heard[name] = asked_at, row
            with trio.move_on_after(max(asked_at + POLL_S - uptime(), 0)):
                await self._look_again[name].wait()

    def _begin_stops(self) -> None:
        stops = dict(self.stops)
        for name, member in self.fleet.robots.items():
            if (last := stops.get(name)) and last.is_on_its_way:
                last.ask_again()  # In a new one, a key that is held would cut each attempt short.
                continue
            if last:
                self._stopping[name].cancel()
            stops[name], self._stopping[name] = RobotStop(member), trio.CancelScope()
            self._senders.start_soon(self._stop, stops[name], self._stopping[name])
        self._stopped_at, self.stops = uptime(), stops

    def _begin_one_stop(self, name: str) -> None:
        if name in self._taken_over:
            self._taken_over[name][1].cancel()
        stop, scope = RobotStop(self.fleet.robots[name]), trio.CancelScope()
        self._taken_over = self._taken_over | {name: (stop, scope)}
        self._senders.start_soon(self._stop, stop, scope)

    async def _stop(self, stop: RobotStop, scope: trio.CancelScope) -> None:
        name = stop.member.name
        with scope:
            await stop.send(self._clients[name])
            self._look_again[name].set()
            await stop.await_verdict(self._clients[name])
            self._look_again[name].set()

    def _give_up_warnings(self) -> None:
        for _, scope in self._taken_over.values():
            scope.cancel()
        self._taken_over, self._lost = {}, []

    def _give_up(self) -> None:
        if self.stop_age > ANSWER_S:  # So that a slip of the hand takes no stop back.
            self.stops = {}
            for scope in self._stopping.values():
                scope.cancel()
