"""Folds runs' events into views, only when a screen asks, and only once however many do."""

import math
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from typing import Generic, TypeVar

import trio
from msgspec.structs import replace

from roboarc.contracts.api import RunSummary
from roboarc.contracts.events import decode_event
from roboarc.contracts.results import INTERRUPTED, RunResult, State
from roboarc.contracts.workflow import Workflow
from roboarc.errors import StoreError
from roboarc.host import Host
from roboarc.service.routes.routing import Compute
from roboarc.view.cards import Card, card_of
from roboarc.view.phrases import titles_of
from roboarc.view.run import RunView, typed

READ_S = 0.25  # How long one request may read events. A screen asks again for the rest.
STORE_S = 1.0  # How long it waits for the store. The page calls itself stale after 1.5 s.
KEPT_CARDS = 200
SHORT_RUN_EVENTS = 2000
# Work on more than this would hold the Trio thread for over a millisecond, so a thread does it.
SMALL_BYTES = 2**14
SMALL_NODES = 200

T = TypeVar("T")
V = TypeVar("V", bound=RunView)


class Fold(Generic[V]):
    """A run's view, the last event that it has, and its card as of that event."""

    def __init__(self, view: V) -> None:
        self.view = view
        self.seq = 0
        self.has_a_gap = False
        """Whether some of its events have been deleted."""
        self.card: Card | None = None

    def apply(self, events: list[bytes], workflow: Workflow | None) -> None:
        """Apply the next events. A `workflow` that is at hand spares reading it from the first."""
        if workflow and self.view.root is None:
            self.view.show(workflow)
        for event in map(decode_event, events):
            with suppress(ValueError):  # One odd event must not hide every run.
                if converted := typed(event):
                    self.view.apply(converted)
            self.has_a_gap |= event.seq > self.seq + 1
            self.seq, self.card = event.seq, None


class Latest(OrderedDict[Hashable, T]):
    """The values that were used last, up to a number."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def keep(self, key: Hashable, value: T) -> T:
        """Put a value in, or note that it has been used. Return it."""
        self[key] = value
        self.move_to_end(key)
        if len(self) > self._limit:
            self.popitem(last=False)
        return value


class Folder:
    """Reads a host's runs for its screens. Only one task at a time may use a `Fold`."""

    def __init__(self, host: Host) -> None:
        self.titles = titles_of(host.runtime.profile.manifests)
        self._host = host
        self._ended: Latest[Card] = Latest(KEPT_CARDS)

    def name_of(self, run_id: str) -> str | None:
        run = self._host.runtime.get_run(run_id)
        return run.workflow.name if run else None

    async def catch_up(
        self, fold: Fold[V], compute: Compute, deadline: float, up_to: float = math.inf
    ) -> bool:
        """Apply the events that a run has had so far. Return False if time ran out first."""
        run = self._host.runtime.get_run(run_id := fold.view.run_id)
        last_seq = min(run.last_seq if run else math.inf, up_to)
        if fold.seq >= last_seq or fold.view.status.state.terminal:
            return True
        with trio.move_on_after(STORE_S), suppress(StoreError):
            if (batches := await self._host.history.entries(run_id, fold.seq)) is None:
                return True
            async for batch in batches:
                events = [payload for kind, payload in batch if kind == "event"]
                events = events[: int(min(up_to - fold.seq, len(events)))]
                apply = partial(fold.apply, events, run.workflow if run else None)
                await compute(apply, long=sum(map(len, events)) > SMALL_BYTES)
                if fold.seq >= last_seq:
                    break
                if trio.current_time() > deadline:
                    return False
                await trio.lowlevel.checkpoint()
            return True
        return False

    async def end(self, view: RunView, result: RunResult) -> None:
        """Give a view what only the history knows of its run's end."""
        view.end_as(result)
        if result.error and result.error.code == INTERRUPTED:
            view.status.is_in_doubt = await self._host.history.is_in_doubt(result.run_id)

    async def card(self, view: RunView, compute: Compute) -> Card:
        await trio.lowlevel.checkpoint()
        make = partial(card_of, view, self.titles, self.name_of)
        return await compute(make, long=len(view.nodes) > SMALL_NODES)

    async def cards_of_ended(
        self, runs: list[RunSummary], compute: Compute, patience_s: float = math.inf
    ) -> list[Card]:
        """Return cards without their steps. One that cannot be read in time has only a summary."""
        with trio.move_on_after(patience_s), suppress(StoreError):
            for run in runs:
                card = self._ended.get(run.run_id) or await self._read_ended(run, compute)
                if card:
                    self._ended.keep(run.run_id, card)
        return [self._ended.get(run.run_id) or self._bare(run) for run in runs]

    async def _read_ended(self, run: RunSummary, compute: Compute) -> Card | None:
        """Read a run's start and its end. Of a short one that did not succeed, read where too."""
        snapshot = await self._host.history.snapshot(run.run_id)
        if snapshot is None or snapshot.result is None:
            return None
        is_whole = run.state is not State.SUCCEEDED and snapshot.last_seq <= SHORT_RUN_EVENTS
        fold = Fold(RunView(run.run_id))
        if not await self.catch_up(fold, compute, math.inf, snapshot.last_seq if is_whole else 1):
            return None
        await self.end(fold.view, snapshot.result)
        return replace(await self.card(fold.view, compute), rows=[], more_rows=0)

    def _bare(self, run: RunSummary) -> Card:
        view = RunView(run.run_id)
        view.end_as(run)
        return card_of(view, self.titles, self.name_of)
