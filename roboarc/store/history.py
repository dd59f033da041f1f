"""Every run that the host knows: those in its memory, and behind them those in its store."""

from collections.abc import AsyncIterator
from itertools import count, islice
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from roboarc.contracts.api import EndedRuns, RunFilter, RunPage, RunSnapshot, RunSummary
from roboarc.event_log import RawEntries
from roboarc.execution.journal import JournalCursor, Journals
from roboarc.execution.manager import RunManager
from roboarc.execution.run import Run

if TYPE_CHECKING:
    from roboarc.store.schema import RunRow
    from roboarc.store.store import Store


class History:
    """Answers questions about runs, and has the store record each one, if there is a store."""

    def __init__(
        self, runs: RunManager, journals: Journals, store: "Store | None", profile_id: str
    ) -> None:
        self._runs = runs.all
        self._finished = runs.finished
        self._journals = journals
        self._store = store
        self._profile_id = profile_id
        # Pages are cut by these numbers, which do not change as runs start and are dropped.
        self._numbers: WeakKeyDictionary[Run, int] = WeakKeyDictionary()
        self._count = count(store.last_number + 1 if store else 1)

    def add(self, run: Run) -> None:
        """Give a new run its number, and have the store record it."""
        if run in self._numbers:  # It was restored, and has now woken.
            return
        number = self._numbers[run] = next(self._count)
        if self._store:
            self._store.follow(run, self._journals[run.run_id], number, self._profile_id)

    def add_restored(self, run: Run, row: "RunRow") -> None:
        """Have the store go on recording a run that an earlier host left in the queue."""
        assert self._store
        self._numbers[run] = row.number
        self._store.follow_again(run, self._journals[run.run_id], row)

    async def page(self, which: RunFilter, limit: int) -> RunPage:
        """Return the newest runs that fit a filter, at most `limit` of them."""
        # Memory is read first, so a run that leaves it meanwhile is not missed.
        kept = {self._numbers[run]: run for run in reversed(self._runs.values())}
        fitting = (n for n, run in kept.items() if which.admits(n, run.state, run.started_at))
        found = {number: summary_of(kept[number]) for number in islice(fitting, limit + 1)}
        if self._store:
            found |= await self._store.summaries(which, limit + 1, but_for=kept.keys())
        numbers = sorted(found, reverse=True)
        following = numbers[limit - 1] if len(numbers) > limit else None
        return RunPage([found[number] for number in numbers[:limit]], following)

    async def ended(self, which: EndedRuns, limit: int) -> list[tuple[int, RunSummary]]:
        """Return the runs that fit and ended last, with their numbers. The latest comes first."""
        kept = {self._numbers[run]: summary_of(run) for run in self._finished}
        found = {number: run for number, run in kept.items() if which.admits(number, run)}
        if self._store:
            found |= await self._store.summaries(which, limit, but_for=kept.keys())
        return sorted(found.items(), key=lambda it: (it[1].finished_at, it[0]))[::-1][:limit]

    async def workflow_ids(self) -> list[str]:
        """Return the ids of the workflows that have had a run, in order."""
        stored = await self._store.workflow_ids() if self._store else []
        return sorted({*stored, *(run.workflow.id for run in self._finished)})

    async def snapshot(self, run_id: str) -> RunSnapshot | None:
        """Return how a run stands, or None if it is not known."""
        if run := self._runs.get(run_id):
            profile_id = self._profile_id
            return RunSnapshot(run_id, profile_id, run.state, run.done, run.last_seq, run.outcome)
        return await self._store.snapshot(run_id) if self._store else None

    async def entries(self, run_id: str, after_seq: int = 0) -> AsyncIterator[RawEntries] | None:
        """Return a run's events and telemetry so far, in batches, or None if it is not known."""
        if self._runs.get(run_id):
            return _kept_entries(self._journals[run_id].cursor(after_seq))
        return await self._store.entries(run_id, after_seq) if self._store else None

    async def is_in_doubt(self, run_id: str) -> bool:
        """Return whether a run may have done more than is known, since part of a store was lost."""
        return self._store is not None and await self._store.is_in_doubt(run_id)

    async def is_withdrawn(self, run_id: str) -> bool:
        """Return whether a run's start was refused, since the store could not record it."""
        return self._store is not None and await self._store.is_withdrawn(run_id)


async def _kept_entries(cursor: JournalCursor) -> AsyncIterator[RawEntries]:
    while entries := (await cursor.read()).entries:
        yield [(entry.kind, entry.payload) for entry in entries]


def summary_of(run: Run) -> RunSummary:
    return RunSummary(
        run_id=run.run_id,
        workflow_id=run.workflow.id,
        state=run.state,
        started_at=run.started_at,
        finished_at=run.outcome.finished_at if run.outcome else None,
        error=run.outcome.error if run.outcome else None,
        canceled_by=run.outcome.canceled_by if run.outcome else None,
    )
