"""Starts an ended run again, from its beginning or from its last checkpoint."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Protocol

import trio
from msgspec.structs import replace

from roboarc.contracts.api import Remaining, RunSnapshot
from roboarc.contracts.places import Unfinished
from roboarc.contracts.results import RunResult, State
from roboarc.contracts.workflow import Workflow
from roboarc.errors import CannotResubmit, RoboArcError, UnknownRun
from roboarc.event_log import RawEntries
from roboarc.execution.manager import RunManager
from roboarc.execution.progress import Progress
from roboarc.execution.remaining import Remainder, again_id, remainder_id
from roboarc.execution.run import Run
from roboarc.execution.services import RunServices
from roboarc.execution.submission import Submission
from roboarc.support.tasks import in_a_polite_thread
from roboarc.workflow.validate import validate


class PastRuns(Protocol):
    """The runs that a host knows, in its memory or in its store."""

    async def snapshot(self, run_id: str) -> RunSnapshot | None: ...

    async def entries(self, run_id: str) -> AsyncIterator[RawEntries] | None: ...

    async def is_in_doubt(self, run_id: str) -> bool: ...

    async def is_withdrawn(self, run_id: str) -> bool: ...


class Resubmitter:
    """Each method raises `UnknownRun`, or `CannotResubmit` with the reason."""

    def __init__(self, services: RunServices, runs: RunManager, past: PastRuns) -> None:
        self._services = services
        self._runs = runs
        self._past = past
        self._taking_up = trio.Lock()  # So that two requests for one remainder start one run.

    async def plan(self, run_id: str) -> Remaining:
        """Return what is left of a run, and start nothing."""
        remainder = await self._remainder(run_id)
        return remainder.plan(await self.taken_up_by(run_id))

    async def taken_up_by(self, run_id: str) -> str | None:
        """Return the id of the run that was started for what this one left. It raises neither."""
        new_id, is_taken = await self._successor(run_id, remainder_id)
        return new_id if is_taken else None

    async def started_again_by(self, run_id: str) -> str | None:
        """Return the id of the first run that was started to do all of this one again."""
        new_id, is_taken = await self._successor(run_id, again_id)
        return new_id if is_taken else None

    async def start(
        self,
        run_id: str,
        *,
        remaining: bool,
        unfinished: Unfinished | None,
        started_by: str,
        lease_ms: int | None = None,
        seen: float | None = None,
        check: Callable[[Workflow], None] = lambda _: None,
    ) -> Run:
        """Start the new run. Also raises whatever `check` or `RunManager.start` does."""
        seen = seen or self._services.arbiter.stamps.now()  # A stop may come while events are read.
        start = partial(self._start, run_id, started_by, lease_ms, seen, check)
        if not remaining:
            if unfinished:
                raise CannotResubmit("`unfinished` goes only with `remaining`")
            await self._result(run_id)
            asked = (await self._progress(run_id, whole=False)).submission
            anew = replace(asked, remainder_of=None, place=None, unfinished=None, skips=())
            async with self._taking_up:
                new_id, is_taken = await self._successor(run_id, again_id)
                return await start(anew, None if is_taken else new_id)
        remainder = await self._remainder(run_id)
        async with self._taking_up:
            new_id, is_taken = await self._successor(run_id, remainder_id)
            if is_taken:
                raise CannotResubmit(f"{run_id} has been taken up already, by {new_id}")
            return await start(remainder.submission(unfinished), new_id)

    async def _start(
        self,
        old_id: str,
        started_by: str,
        lease_ms: int | None,
        seen: float,
        check: Callable[[Workflow], None],
        asked: Submission,
        new_id: str | None,
    ) -> Run:
        await in_a_polite_thread(lambda: check(asked.workflow))
        if asked.lease_ms is not None and lease_ms is None:
            raise CannotResubmit(
                f"{old_id} had a lease of {asked.lease_ms} ms, and the new run would have none."
                " Start it again from the program that renewed the lease, with `lease_ms`."
            )
        profile, settings = self._services.profile, self._services.settings
        if problem := asked.missing_interlock(profile):
            raise CannotResubmit(f"{old_id} cannot be run here: {problem}")
        report = await in_a_polite_thread(
            lambda: validate(asked.workflow, profile, settings, asked.inputs)
        )
        submission = replace(asked, started_by=started_by, lease_ms=lease_ms)
        return self._runs.start(submission, report=report, seen=seen, run_id=new_id)

    async def _successor(self, run_id: str, id_after: Callable[[str], str]) -> tuple[str, bool]:
        """Return the id of the run that follows this one, and whether that has been started."""
        while await self._past.snapshot(run_id := id_after(run_id)):
            if not await self._past.is_withdrawn(run_id):
                return run_id, True
        return run_id, False

    async def _remainder(self, run_id: str) -> Remainder:
        result = await self._result(run_id)
        check_has_remainder(result)
        progress = await self._progress(run_id, whole=True)
        in_doubt, profile = await self._past.is_in_doubt(run_id), self._services.profile
        return await in_a_polite_thread(lambda: Remainder(progress, result, profile, in_doubt))

    async def _result(self, run_id: str) -> RunResult:
        if (run := await self._past.snapshot(run_id)) is None:
            raise UnknownRun("run not found")
        if run.result is None:
            paused = run.state in (State.PAUSING, State.PAUSED)
            go_on = f"Let it go on with `roboarc continue {run_id}`" if paused else "Let it finish"
            raise CannotResubmit(
                f"{run_id} is {run.state}, so its job would be done twice. "
                f"{go_on}, or end it first with `roboarc cancel {run_id}`."
            )
        return run.result

    async def _progress(self, run_id: str, *, whole: bool) -> Progress:
        """Read a run's first event, or all of them, without holding up a stop."""
        batches = await self._past.entries(run_id)
        if batches is None or not (first := await anext(batches, None)):
            raise UnknownRun("run not found")
        try:
            progress = await in_a_polite_thread(lambda: Progress(first[0][1]))
            if whole:
                await in_a_polite_thread(partial(progress.read, first))
                async for batch in batches:
                    await in_a_polite_thread(partial(progress.read, batch))
        except RoboArcError as error:
            raise CannotResubmit(str(error)) from None
        return progress


def check_has_remainder(result: RunResult) -> None:
    if result.state is State.SUCCEEDED:
        raise CannotResubmit(f"{result.run_id} has succeeded, so nothing of it remains")
