"""Watches a host's status, runs and prompts, and gives each receiver the alerts it asked for."""

import math
from collections.abc import AsyncIterator, Iterable, Sequence, Set
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

import trio
from msgspec.structs import replace

from roboarc.contracts.announcements import Latched
from roboarc.contracts.api import RunSummary
from roboarc.contracts.events import Prompt
from roboarc.contracts.notify import Notify
from roboarc.contracts.results import State
from roboarc.contracts.status import Alarm
from roboarc.errors import Stopped
from roboarc.execution.run import Run
from roboarc.export.alerts import wording
from roboarc.export.alerts.outbox import ROBOT, Outbox, flush
from roboarc.host import Host
from roboarc.store.history import summary_of

AFTERWARDS_S = 0.05  # The stop comes first, and the work of telling of it comes after.
VERDICT_S = 3.0  # After this, a stop-all is told as merely requested.
FIRST_READING_S = 30.0  # Until then, an interlock that awaits its sensor needs nobody.
LEAST_PROMPT_S = 0.5  # A program that answers does so sooner.
ABRUPT_EXIT_S = 1.0


@dataclass
class Receiver:
    """One `[[notify]]` table, its outbox, and how the robot stood at its last alert."""

    table: Notify
    outbox: Outbox
    gist: object = None
    was_stopped: bool = False

    def concerns(self, causes: Iterable[Latched], alarms: Iterable[Alarm] = ()) -> Set[str]:
        """Return a name for each cause of the latch, and each alarm, that it wants to hear of."""
        on = self.table.on
        found = {
            f"{each.cause}:{each.interlock}"
            for each in causes
            if "stop_all" in on or (each.cause == "crash" and set(on) != {"prompt"})
        }
        if found or "unconfirmed" in on:
            found |= {each.id for each in alarms}
        return found


class Watcher:
    """Turns what happens on a host into alerts. A host `is_served` if it outlasts one run."""

    def __init__(self, host: Host, receivers: Sequence[Receiver], *, is_served: bool) -> None:
        self._host = host
        self._receivers = receivers
        self._is_served = is_served
        self._has_opened = trio.Event()
        self._sensors_due = trio.current_time() + FIRST_READING_S
        self._stops: dict[object, Latched] = {}  # Since the last look, by their kind.

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """Watch while the block runs. Every run must have ended by its end."""
        host = self._host
        for cause in host.arbiter.latched.causes:
            self._note_stop(cause)
        for name, summary in host.store.interrupted if host.store else ():
            self._tell_of_failure(name, summary)
        host.arbiter.latched.on_stop.append(self._note_stop)
        host.runtime.on_prompt(self._tell_of_prompt)
        host.before_abrupt_exit.append(self._tell_of_abrupt_exit)
        async with trio.open_nursery() as runs, trio.open_nursery() as status:
            host.runtime.on_start(lambda run: runs.start_soon(self._follow_run, run))
            status.start_soon(self._follow_status)
            yield
            status.cancel_scope.cancel()
        self.note_exit()
        # A host that cannot open may be restarted without end, with the same latch each time.
        if self._has_opened.is_set() or host.status.now().alarms:
            self._look()

    def note_opening(self) -> None:
        """Begin to tell how the robot stands, now that the host has opened and will stay."""
        self._has_opened.set()

    def note_exit(self) -> None:
        """Advise from now on as for a host that will be gone when the alert is read."""
        self._is_served = False

    # The robot

    def _note_stop(self, cause: Latched) -> None:
        if not cause.awaits_a_reading:
            self._stops[cause.cause, cause.interlock] = cause

    async def _follow_status(self) -> None:
        await self._has_opened.wait()
        while True:
            await trio.sleep(AFTERWARDS_S)
            with trio.move_on_after(VERDICT_S):
                await self._host.status.settled()
            self._look()
            is_early = trio.current_time() < self._sensors_due
            with trio.move_on_at(self._sensors_due if is_early else math.inf):
                await self._host.status.may_have_changed()

    def _look(self) -> None:
        """Tell each receiver how the robot stands, if that has changed in a way it cares for."""
        status, causes = self._host.status.now(), self._host.arbiter.latched.causes
        if trio.current_time() < self._sensors_due:
            causes = [each for each in causes if not each.awaits_a_reading]
        brief_stops, self._stops = [] if status.stopped else [*self._stops.values()], {}
        # A latch that only concerns this process is not in the store, and needs no resume there.
        is_kept = bool(status.alarms) or any(each.cause != "process" for each in causes)
        store = self._host.store.path if self._host.store and is_kept else None
        reach = wording.Reach(self._is_served, store)
        for receiver in self._receivers:
            if missed := receiver.concerns(brief_stops):
                receiver.outbox.add(ROBOT, wording.of_brief_stop(brief_stops, missed))
                receiver.gist, receiver.was_stopped = missed, True
            concerns = receiver.concerns(causes, status.alarms)
            gist = (concerns, status.verdict, bool(status.resume_refusal)) if concerns else None
            if gist != receiver.gist:
                alert = wording.of_status(status, concerns, reach, was_stopped=receiver.was_stopped)
                receiver.outbox.add(ROBOT, alert)
                receiver.gist, receiver.was_stopped = gist, status.stopped

    async def _tell_of_abrupt_exit(self, warnings: Sequence[str]) -> list[str]:
        self.note_exit()
        if not warnings:
            self._look()
        for receiver in self._receivers:
            if warnings and {"unconfirmed", "stop_all"}.intersection(receiver.table.on):
                receiver.outbox.add(ROBOT, wording.of_abrupt_exit(warnings))
        return await flush([each.outbox for each in self._receivers], ABRUPT_EXIT_S)

    # Runs and prompts

    async def _follow_run(self, run: Run) -> None:
        with suppress(Stopped):  # It was left for the next host.
            if (await run.result()).state in (State.FAILED, State.TIMED_OUT):
                self._tell_of_failure(run.workflow.name, summary_of(run))

    def _tell_of_failure(self, name: str, summary: RunSummary) -> None:
        worded = partial(wording.of_failure, name, summary, is_served=self._is_served)
        alert = worded(self._host.status.now())
        alert.update = lambda: replace(worded(self._host.status.now()), at=alert.at)
        for receiver in self._receivers:
            if "failed" in receiver.table.on:
                receiver.outbox.add(summary.workflow_id, alert)

    def _tell_of_prompt(self, prompt: Prompt) -> None:
        name = self._host.runs.active[prompt.run_id].workflow.name
        alert = wording.of_prompt(name, prompt, partial(self._host.prompts.is_open, prompt.id))
        for receiver in self._receivers:
            if "prompt" in receiver.table.on:
                after_s = max(receiver.table.after_ms / 1000, LEAST_PROMPT_S)
                receiver.outbox.add_prompt(alert, after_s)
