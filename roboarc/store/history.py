"""Every run that the host knows: those in its memory, and behind them those in its store."""

from collections.abc import AsyncIterator
from itertools import count, islice
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from roboarc.contracts.api import RunFilter, RunPage, RunSnapshot, RunSummary
from roboarc.execution.journal import JournalCursor, Journals
from roboarc.execution.run import Run
from roboarc.execution.runtime import Runtime

if TYPE_CHECKING:
    from roboarc.store.store import Store

Payloads = list[tuple[str, bytes]]
"""The kind and the payload of each of some entries."""


class History:
    def __init__(self, runtime: Runtime, journals: Journals, store: "Store | None") -> None:
        self._runtime = runtime
        self._journals = journals
        self._store = store
        # Pages are cut by these numbers, which hold while runs start and are dropped.
        self._numbers: WeakKeyDictionary[Run, int] = WeakKeyDictionary()
        self._count = count(store.last_number + 1 if store else 1)
        if store:
            queue = store.take_queue()
            runtime._take_back([left for _, left in queue])
            for run, (row, _) in zip(runtime.list_runs(), queue, strict=True):
                self._numbers[run] = row.number
                store.follow_again(run, journals[run.run_id], row)
        runtime.on_start(self._follow)

    def _follow(self, run: Run) -> None:
        if run in self._numbers:
            return
        number = self._numbers[run] = next(self._count)
        if self._store:
            self._store.follow(run, self._journals[run.run_id], number, self._runtime.profile.id)

    async def page(self, which: RunFilter, limit: int) -> RunPage:
        # Memory is read first, so a run that leaves it meanwhile is not missed.
        kept = {self._numbers[run]: run for run in reversed(self._runtime.list_runs())}
        fitting = (n for n, run in kept.items() if which.admits(n, run.state, run.started_at))
        found = {number: _summary(kept[number]) for number in islice(fitting, limit + 1)}
        if self._store:
            found |= await self._store.summaries(which, limit + 1, but_for=kept.keys())
        numbers = sorted(found, reverse=True)
        following = numbers[limit - 1] if len(numbers) > limit else None
        return RunPage([found[number] for number in numbers[:limit]], following)

    async def snapshot(self, run_id: str) -> RunSnapshot | None:
        if run := self._runtime.get_run(run_id):
            profile_id = self._runtime.profile.id
            return RunSnapshot(run_id, profile_id, run.state, run.done, run.last_seq, run.outcome)
        return await self._store.snapshot(run_id) if self._store else None

    async def entries(self, run_id: str, after_seq: int = 0) -> AsyncIterator[Payloads] | None:
        """The run's events and telemetry so far, a batch at a time. None if it is not known."""
        if self._runtime.get_run(run_id):
            return _kept_entries(self._journals[run_id].cursor(after_seq))
        return await self._store.entries(run_id, after_seq) if self._store else None


async def _kept_entries(cursor: JournalCursor) -> AsyncIterator[Payloads]:
    while entries := (await cursor.read()).entries:
        yield [(entry.kind, entry.payload) for entry in entries]


def _summary(run: Run) -> RunSummary:
    return RunSummary(
        run_id=run.run_id,
        workflow_id=run.workflow.id,
        state=run.state,
        started_at=run.started_at,
        finished_at=run.outcome.finished_at if run.outcome else None,
        error=run.outcome.error if run.outcome else None,
    )
