"""The routes that give the operator's page the present, in words that it only has to draw."""

import math
from contextlib import suppress
from itertools import islice

import trio
from msgspec.structs import replace

from roboarc.contracts.api import EndedRuns, RunSummary
from roboarc.contracts.events import Prompt
from roboarc.errors import StoreError
from roboarc.host import Host
from roboarc.service.routes import folds
from roboarc.service.routes.folds import Fold, Folder, Latest
from roboarc.service.routes.routing import Compute, Route, RouteRequest
from roboarc.store.history import summary_of
from roboarc.view import words
from roboarc.view.cards import Card, Question, RunsView, time_left
from roboarc.view.poses import Pose, pose_of
from roboarc.view.run import RunView

SHOWN_UNDER_WAY = 10
SHOWN_QUEUED = 20
SHOWN_RECENT = 8
STORE_RETRY_S = 10.0


class ViewRoutes:
    """Serves the prompts, the runs under way, the queue, the last runs, and the robot's pose."""

    def __init__(self, host: Host, folder: Folder) -> None:
        self._host = host
        self._folder = folder
        self._stored: list[RunSummary] = []
        self._stored_after_drops: int | None = None
        self._ask_store_at = -math.inf
        self._lock = trio.Lock()  # For the rest.
        self._folds: Latest[Fold[RunView]] = Latest(2 * (SHOWN_UNDER_WAY + SHOWN_QUEUED))
        self._deadline = 0.0
        self._is_behind = False

    def routes(self) -> list[Route]:
        summary = "The prompts and the runs in words, as the operator's page draws them"
        return [
            Route("GET", "/view", self._view, summary, RunsView),
            Route("GET", "/view/pose", self._pose, "Where a step last saw the robot", Pose | None),
        ]

    def _pose(self, request: RouteRequest) -> Pose | None:
        record = self._host.journals.last_pose
        return pose_of(record) if record else None

    async def _view(self, request: RouteRequest) -> RunsView:
        await self._refresh_stored()
        async with self._lock:
            # The lists are all of one instant, so each run is in exactly one of them.
            under_way = [run.run_id for run in self._host.runs.under_way()]
            queued = [run.run_id for run in self._host.runs.waiting()]
            ended, prompts, compute = self._ended(), self._host.runtime.prompts(), request.compute
            self._deadline, self._is_behind = trio.current_time() + folds.READ_S, False
            cards = await self._cards(under_way[:SHOWN_UNDER_WAY], compute)
            queue = await self._cards(queued[:SHOWN_QUEUED], compute)
            questions = [self._question(prompt) for prompt in prompts]
            queue, is_behind = [self._with_holders(it, cards) for it in queue], self._is_behind
        return RunsView(
            under_way=cards,
            more_under_way=under_way[SHOWN_UNDER_WAY:],
            queue=queue,
            more_queued=queued[SHOWN_QUEUED:],
            recent=await self._folder.cards_of_ended(ended, compute, folds.READ_S),
            prompts=questions,
            behind=is_behind,
        )

    async def _refresh_stored(self) -> None:
        """Ask the store for the runs that the memory lacks. Go on without them if it is slow."""
        runs, dropped = self._host.runs, self._host.runs.dropped
        is_needed = len(runs.finished) < SHOWN_RECENT and dropped != self._stored_after_drops
        if not (is_needed and self._host.store) or trio.current_time() < self._ask_store_at:
            return
        with trio.move_on_after(folds.STORE_S), suppress(StoreError):
            found = await self._host.history.ended(EndedRuns(), SHOWN_RECENT)
            self._stored, self._stored_after_drops = [run for _, run in found], dropped
            return
        self._ask_store_at = trio.current_time() + STORE_RETRY_S

    def _ended(self) -> list[RunSummary]:
        """Return the runs that ended last, newest first."""
        runs = self._host.runs
        kept = [summary_of(run) for run in islice(reversed(runs.finished), SHOWN_RECENT)]
        return [*kept, *(run for run in self._stored if run.run_id not in runs.all)][:SHOWN_RECENT]

    async def _cards(self, run_ids: list[str], compute: Compute) -> list[Card]:
        return [card for run_id in run_ids if (card := await self._card(run_id, compute))]

    async def _card(self, run_id: str, compute: Compute) -> Card | None:
        """Bring a run's view up to date, and return its card. None if nothing of it was read."""
        fold = self._folds.keep(run_id, self._folds.get(run_id) or Fold(RunView(run_id)))
        self._is_behind |= not await self._folder.catch_up(fold, compute, self._deadline)
        if fold.card is None and fold.seq:
            fold.card = await self._folder.card(fold.view, compute)
        return fold.card

    def _with_holders(self, card: Card, under_way: list[Card]) -> Card:
        """Return a queued run's card with the runs that it waits for, which change as it waits."""
        run = self._folds[card.run_id].view.status
        if run.state.terminal:
            return card
        views = (self._folds[other.run_id].view for other in under_way)
        holders = [other.name for other in views if run.wants_what(other.status)]
        sentence = words.sentence_of(
            run, self._folder.name_of, of_the_run_only=True, holders=holders
        )
        return replace(card, sentence=sentence)

    def _question(self, prompt: Prompt) -> Question:
        view = fold.view if (fold := self._folds.get(prompt.run_id)) else RunView(prompt.run_id)
        ask = view.nodes.get(prompt.node_id)
        is_read = ask is not None and ask.status.started.prompt_id == prompt.id
        return Question(
            id=prompt.id,
            run_id=prompt.run_id,
            asker=self._folder.name_of(prompt.run_id) or "A run",
            text=prompt.text,
            choices=prompt.choices,
            time_left=time_left(prompt.node_id, view) if is_read else None,
        )
