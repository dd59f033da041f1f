"""The route that gives the operator's page its runs, as cards that it only has to draw."""

import math
from collections import OrderedDict
from typing import Annotated

import trio
from msgspec import Meta, Struct

from roboarc.contracts.api import RunFilter, RunSummary
from roboarc.contracts.events import decode_event, parse_time
from roboarc.contracts.results import State
from roboarc.host import Host
from roboarc.service.routes.routing import Route, RouteRequest
from roboarc.view.cards import Card, RunsView, card_of
from roboarc.view.run import RunStatus, RunView, typed

SHOWN_UNDER_WAY = 10
SHOWN_QUEUED = 20
SHOWN_RECENT = 8
KEPT_VIEWS = 2 * (SHOWN_UNDER_WAY + SHOWN_QUEUED + SHOWN_RECENT)
READ_S = 0.25  # How long one request may read events. The page asks again for the rest.
SLICE_S = 0.0005  # A stop needs a dozen passes of the scheduler, and each may wait this long.

_ENDED = RunFilter(frozenset(state for state in State if state.terminal))


class ViewQuery(Struct):
    since: Annotated[
        float, Meta(description="Runs that ended after this Unix time come with their steps.")
    ] = 0


class _Followed:
    """A run's view, the `seq` of the last event applied to it, and its card as of that event."""

    def __init__(self, run_id: str) -> None:
        self.view = RunView(run_id)
        self.seq = 0
        self.card: Card | None = None


class ViewRoutes:
    """`GET /view`, and the views of runs that it keeps between requests.

    A run's events are applied only when a page asks, and only once however many pages do.
    """

    def __init__(self, host: Host) -> None:
        self._host = host
        self._titles = {each.id: each.title for each in host.runtime.profile.manifests}
        self._followed: OrderedDict[str, _Followed] = OrderedDict()
        self._lock = trio.Lock()
        self._recent: list[RunSummary] = []
        self._recent_as_of: int | None = None
        self._deadline = 0.0
        self._is_behind = False

    def routes(self) -> list[Route]:
        summary = "The prompts and the runs in words, as the operator's page draws them"
        return [Route("GET", "/view", self._view, summary, RunsView, query=ViewQuery)]

    async def _view(self, request: RouteRequest) -> RunsView:
        async with self._lock:
            # List these before asking the history, so that a run which ends meanwhile is not lost.
            under_way = [run.run_id for run in self._host.runs.under_way()]
            queued = [run.run_id for run in self._host.runs.waiting()]
            unfinished, since = {*under_way, *queued}, request.query.since or math.inf
            ended = [run for run in await self._ended() if run.run_id not in unfinished]
            self._deadline, self._is_behind = trio.current_time() + READ_S, False
            return RunsView(
                under_way=await self._cards(under_way[:SHOWN_UNDER_WAY]),
                more_under_way=under_way[SHOWN_UNDER_WAY:],
                queue=await self._cards(queued[:SHOWN_QUEUED]),
                more_queued=queued[SHOWN_QUEUED:],
                recent=[await self._card_of_ended(run, since) for run in ended],
                prompts=self._host.runtime.prompts(),
                behind=self._is_behind,
            )

    async def _ended(self) -> list[RunSummary]:
        """Return the newest finished runs. The store is asked only when they have changed."""
        if (changes := self._host.runs.history_changes) != self._recent_as_of:
            self._recent = (await self._host.history.page(_ENDED, SHOWN_RECENT)).runs
            self._recent_as_of = changes
        return self._recent

    async def _card_of_ended(self, run: RunSummary, since: float) -> Card:
        """Return a finished run's card. It has the steps only if the run ended after `since`."""
        is_news = parse_time(run.finished_at or run.started_at) > since
        if is_news and (card := await self._card(run.run_id)) and card.state.terminal:
            return card
        view = RunView(run.run_id)
        view.status = RunStatus.of_summary(run)
        return card_of(view, self._titles)

    async def _cards(self, run_ids: list[str]) -> list[Card]:
        return [card for run_id in run_ids if (card := await self._card(run_id))]

    async def _card(self, run_id: str) -> Card | None:
        """Bring a run's view up to date, and return its card, or None if the run is not kept."""
        followed = self._followed.setdefault(run_id, _Followed(run_id))
        self._followed.move_to_end(run_id)
        if len(self._followed) > KEPT_VIEWS:
            self._followed.popitem(last=False)
        run = self._host.runtime.get_run(run_id)
        last_seq = run.last_seq if run else math.inf
        if followed.seq < last_seq and not followed.view.status.state.terminal:
            await self._read(followed, last_seq)
        if followed.card is None and followed.seq:
            await trio.lowlevel.checkpoint()
            followed.card = card_of(followed.view, self._titles)
        return followed.card

    async def _read(self, followed: _Followed, last_seq: float) -> None:
        """Apply a run's events up to `last_seq`, and let other tasks run every SLICE_S.

        If the request's deadline comes first, stop and mark the reply as behind.
        """
        batches = await self._host.history.entries(followed.view.run_id, followed.seq)
        if batches is None:
            return
        slice_ends = 0.0
        async for batch in batches:
            for kind, payload in batch:
                if kind != "event":
                    continue
                if trio.current_time() > slice_ends:
                    await trio.lowlevel.checkpoint()
                    slice_ends = trio.current_time() + SLICE_S
                event = decode_event(payload)
                if converted := typed(event):
                    followed.view.apply(converted)
                followed.seq, followed.card = event.seq, None
            if followed.seq >= last_seq:
                return
            if trio.current_time() > self._deadline:
                self._is_behind = True
                return
