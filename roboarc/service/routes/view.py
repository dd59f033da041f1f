"""The route that gives the operator's page its runs, as cards that it only has to draw."""

import math
from collections import OrderedDict
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Annotated

import trio
from msgspec import Meta, Struct

from roboarc.contracts.api import RunFilter, RunSummary
from roboarc.contracts.events import decode_event, parse_time
from roboarc.contracts.results import State
from roboarc.contracts.workflow import Workflow
from roboarc.errors import StoreError
from roboarc.host import Host
from roboarc.service.routes.routing import Compute, Route, RouteRequest
from roboarc.store.history import summary_of
from roboarc.view.cards import Card, RunsView, card_of
from roboarc.view.run import RunView, typed
from roboarc.view.statuses import RunStatus

SHOWN_UNDER_WAY = 10
SHOWN_QUEUED = 20
SHOWN_RECENT = 8
KEPT_VIEWS = 2 * (SHOWN_UNDER_WAY + SHOWN_QUEUED + SHOWN_RECENT)
READ_S = 0.25  # How long one request may read events. The page asks again for the rest.
STORE_S = 1.0  # How long it waits for the store. The page calls itself stale after 1.5 s.
STORE_RETRY_S = 10.0
# Work on more than this would hold the Trio thread for over a millisecond, so a thread does it.
SMALL_BYTES = 2**14
SMALL_NODES = 200

_ENDED = RunFilter(frozenset(state for state in State if state.terminal))


class ViewQuery(Struct):
    since: Annotated[
        float, Meta(description="Runs that ended after this Unix time come with their steps.")
    ] = 0


class _Followed:
    """A run's view, the last event that it has, and its card as of that event."""

    def __init__(self, run_id: str) -> None:
        self.view = RunView(run_id)
        self.seq = 0
        self.card: Card | None = None

    def apply(self, events: list[bytes], workflow: Workflow | None) -> None:
        """Apply the next events. A `workflow` that is at hand spares reading it from the first."""
        if workflow and self.view.root is None:
            self.view.show(workflow)
        for event in map(decode_event, events):
            with suppress(ValueError):  # One odd event must not hide every run.
                if converted := typed(event):
                    self.view.apply(converted)
            self.seq, self.card = event.seq, None


class ViewRoutes:
    """Folds a run's events only when a page asks, and only once however many pages do."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._titles = {each.id: each.title for each in host.runtime.profile.manifests}
        self._stored: list[RunSummary] = []
        self._stored_after_drops: int | None = None
        self._ask_store_at = -math.inf
        self._lock = trio.Lock()  # For the rest.
        self._followed: OrderedDict[str, _Followed] = OrderedDict()
        self._deadline = 0.0
        self._is_behind = False

    def routes(self) -> list[Route]:
        summary = "The prompts and the runs in words, as the operator's page draws them"
        return [Route("GET", "/view", self._view, summary, RunsView, query=ViewQuery)]

    async def _view(self, request: RouteRequest) -> RunsView:
        await self._refresh_stored()
        async with self._lock:
            # The lists are all of one instant, so each run is in exactly one of them.
            under_way = [run.run_id for run in self._host.runs.under_way()]
            queued = [run.run_id for run in self._host.runs.waiting()]
            ended, since, compute = self._ended(), request.query.since or math.inf, request.compute
            self._deadline, self._is_behind = trio.current_time() + READ_S, False
            return RunsView(
                under_way=await self._cards(under_way[:SHOWN_UNDER_WAY], compute),
                more_under_way=under_way[SHOWN_UNDER_WAY:],
                queue=await self._cards(queued[:SHOWN_QUEUED], compute),
                more_queued=queued[SHOWN_QUEUED:],
                recent=[await self._card_of_ended(run, since, compute) for run in ended],
                prompts=self._host.runtime.prompts(),
                behind=self._is_behind,
            )

    async def _refresh_stored(self) -> None:
        """Ask the store for the runs that the memory lacks. Go on without them if it is slow."""
        runs, dropped = self._host.runs, self._host.runs.dropped
        is_needed = len(runs.finished) < SHOWN_RECENT and dropped != self._stored_after_drops
        if not (is_needed and self._host.store) or trio.current_time() < self._ask_store_at:
            return
        with trio.move_on_after(STORE_S), suppress(StoreError):
            page = await self._host.history.page(_ENDED, SHOWN_RECENT)
            self._stored, self._stored_after_drops = page.runs, dropped
            return
        self._ask_store_at = trio.current_time() + STORE_RETRY_S

    def _ended(self) -> list[RunSummary]:
        """Return the runs that ended last, newest first."""
        runs = self._host.runs
        kept = [summary_of(run) for run in islice(reversed(runs.finished), SHOWN_RECENT)]
        return [*kept, *(run for run in self._stored if run.run_id not in runs.all)][:SHOWN_RECENT]

    async def _card_of_ended(self, run: RunSummary, since: float, compute: Compute) -> Card:
        is_news = parse_time(run.finished_at or run.started_at) > since
        if is_news and (card := await self._card(run.run_id, compute)) and card.state.terminal:
            return card
        view = RunView(run.run_id)
        view.status = RunStatus.of_summary(run)
        return card_of(view, self._titles, self._name_of)

    def _name_of(self, run_id: str) -> str | None:
        run = self._host.runtime.get_run(run_id)
        return run.workflow.name if run else None

    async def _cards(self, run_ids: list[str], compute: Compute) -> list[Card]:
        return [card for run_id in run_ids if (card := await self._card(run_id, compute))]

    async def _card(self, run_id: str, compute: Compute) -> Card | None:
        """Bring a run's view up to date, and return its card. None if nothing of it was read."""
        followed = self._followed.setdefault(run_id, _Followed(run_id))
        self._followed.move_to_end(run_id)
        if len(self._followed) > KEPT_VIEWS:
            self._followed.popitem(last=False)
        self._is_behind |= not await self._catch_up(followed, compute)
        if followed.card is None and followed.seq:
            await trio.lowlevel.checkpoint()
            make = partial(card_of, followed.view, self._titles, self._name_of)
            followed.card = await compute(make, long=len(followed.view.nodes) > SMALL_NODES)
        return followed.card

    async def _catch_up(self, followed: _Followed, compute: Compute) -> bool:
        """Apply the events that a run has had so far. Return False if time ran out first."""
        run = self._host.runtime.get_run(run_id := followed.view.run_id)
        last_seq = run.last_seq if run else math.inf
        if followed.seq >= last_seq or followed.view.status.state.terminal:
            return True
        with trio.move_on_after(STORE_S), suppress(StoreError):
            if (batches := await self._host.history.entries(run_id, followed.seq)) is None:
                return True
            async for batch in batches:
                events = [payload for kind, payload in batch if kind == "event"]
                apply = partial(followed.apply, events, run.workflow if run else None)
                await compute(apply, long=sum(map(len, events)) > SMALL_BYTES)
                if followed.seq >= last_seq:
                    break
                if trio.current_time() > self._deadline:
                    return False
                await trio.lowlevel.checkpoint()
            return True
        return False
