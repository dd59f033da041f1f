"""The routes that give screens the past in words: the history, one run's record, and the news."""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

import trio
from msgspec import Meta, Struct
from msgspec.structs import replace

from roboarc.contracts.announcements import STOP_ALL_BY
from roboarc.contracts.api import EndedRuns, RunSnapshot, RunSummary, parse_states
from roboarc.contracts.events import format_time
from roboarc.contracts.results import State
from roboarc.contracts.text import quote
from roboarc.errors import CannotResubmit
from roboarc.host import Host
from roboarc.service.library import LibraryRoutes
from roboarc.service.routes import folds
from roboarc.service.routes.folds import Fold, Folder, Latest
from roboarc.service.routes.history import parsed, result_or_409, run_or_404
from roboarc.service.routes.routing import Compute, Refusal, Route, RouteRequest
from roboarc.support.clock import unix_time
from roboarc.view import news, results
from roboarc.view.cards import HistoryPage
from roboarc.view.news import News, NewsList
from roboarc.view.plans import Plan, plan_in_words
from roboarc.view.record import Fact, RecordedRun, RunRecord

PAGE_RUNS = 20
SHOWN_NEWS = 20
SEARCHED_FOR_NEWS = 200  # Of the runs that failed, and of those that were cancelled.
KEPT_RECORDS = 16
_NOT_IN_THE_LIBRARY = (
    "Only a supervisor can start it again: the library does not have it as it was."
)
_HAD_A_LEASE = "A program kept this run going, so only that program can start it again."

_Time = Annotated[float, Meta(ge=0, le=1e11, description="A Unix time.")]


class Since(Struct):
    since: _Time = 0


class HistoryQuery(Since):
    """Which ended runs to list. The times are those of their ends."""

    until: _Time = 0
    workflow: str = ""
    state: Annotated[str, Meta(description="A state, or several with commas between.")] = ""
    before: Annotated[str, Meta(pattern=r"^[-:.0-9TZ]{1,32}_[0-9]{1,18}$")] = ""


class RecordQuery(Struct):
    first_step: Annotated[int, Meta(ge=0)] = 0


class TableQuery(Struct):
    output: Annotated[str, Meta(description="A list's name. Without one: the other outputs.")] = ""


@dataclass
class _Kept:
    """What has been read of one run, for one page of its steps."""

    fold: Fold[RecordedRun]
    lock: trio.Lock = field(default_factory=trio.Lock)
    plan: Plan | None = None


class RecordRoutes:
    """Reads a long run a part at a time, and apart from the view of the present."""

    def __init__(self, host: Host, folder: Folder, library: LibraryRoutes) -> None:
        self._host = host
        self._folder = folder
        self._library = library
        self._kept: Latest[_Kept] = Latest(KEPT_RECORDS)

    def routes(self) -> list[Route]:
        return [
            Route(
                "GET",
                "/view/history",
                self._history,
                "A page of ended runs in words, the latest end first",
                HistoryPage,
                query=HistoryQuery,
            ),
            Route(
                "GET",
                "/view/news",
                self._news,
                "The runs that went wrong and the prompts that closed after a time, in words",
                NewsList,
                query=Since,
            ),
            Route(
                "GET",
                "/view/runs/<run_id>",
                self._record,
                "One run in words: its inputs, steps and outputs, and what can be done next",
                RunRecord,
                query=RecordQuery,
                refusals=(404,),
            ),
            Route(
                "GET",
                "/view/runs/<run_id>/table.csv",
                self._table,
                "A table of that run's outputs, in which each row names its lap's item",
                str,
                query=TableQuery,
                refusals=(404, 409, 503),
                media_type="text/csv; charset=utf-8",
            ),
        ]

    # Many runs

    async def _history(self, request: RouteRequest) -> HistoryPage:
        query = request.query
        which = EndedRuns(workflow_id=query.workflow, since=format_time(query.since))
        if query.state:
            which = replace(which, states=which.states & parsed("state", query.state, parse_states))
        if query.before:
            end, _, number = query.before.partition("_")
            which = replace(which, before=(end, int(number)))
        if query.until:
            which = replace(which, before=min(which.before, (format_time(query.until), 0)))
        found = await self._host.history.ended(which, PAGE_RUNS + 1)
        shown = [run for _, run in found[:PAGE_RUNS]]
        following = None
        if len(found) > PAGE_RUNS:
            following = f"{shown[-1].finished_at}_{found[PAGE_RUNS - 1][0]}"
        cards = await self._folder.cards_of_ended(shown, request.compute)
        return HistoryPage(cards, following, await self._host.history.workflow_ids())

    async def _news(self, request: RouteRequest) -> NewsList:
        since, now = request.query.since, unix_time()
        closed = [each for each in self._host.prompts.closed() if each.at > since]
        # Each kind has room of its own, so that a day of answers pushes no failure out.
        missed = [each for each in closed if each.is_missed]
        others = [each for each in closed if not each.is_missed]
        of_prompts = [
            news.of_prompt(prompt, at, why, self._folder.name_of, is_missed=is_missed)
            for prompt, at, why, is_missed in (*missed[-SHOWN_NEWS:], *others[-SHOWN_NEWS:])
        ]
        of_runs, is_cut = await self._setbacks(since, request.compute)
        items = [*of_runs, *of_prompts]
        items.sort(key=lambda each: each.at, reverse=True)
        return NewsList(items, now, has_more=is_cut or len(missed) > SHOWN_NEWS)

    async def _setbacks(self, since: float, compute: Compute) -> tuple[list[News], bool]:
        """Return the runs that failed or that a stop-all ended, and whether there may be more."""
        ended = partial(self._host.history.ended, limit=SEARCHED_FOR_NEWS)
        which = EndedRuns(frozenset({State.FAILED, State.TIMED_OUT}), since=format_time(since))
        failed = [run for _, run in await ended(which)]
        canceled = [
            run for _, run in await ended(replace(which, states=frozenset({State.CANCELED})))
        ]
        stopped = [run for run in canceled if (run.canceled_by or "").startswith(STOP_ALL_BY)]
        left: list[RunSummary] = []
        for run in sorted([*failed, *stopped], key=lambda run: run.finished_at or "", reverse=True):
            if len(left) <= SHOWN_NEWS and not any(await self._successors(run.run_id)):
                left.append(run)
        cards = await self._folder.cards_of_ended(left[:SHOWN_NEWS], compute)
        found = [news.of_setback(card, run.error) for card, run in zip(cards, left, strict=False)]
        return found, len(left) > SHOWN_NEWS or SEARCHED_FOR_NEWS in (len(failed), len(canceled))

    async def _successors(self, run_id: str) -> tuple[str | None, str | None]:
        """Return the ids of the run that took this one up, and of the one that did it again."""
        resubmitter = self._host.resubmitter
        return await resubmitter.taken_up_by(run_id), await resubmitter.started_again_by(run_id)

    # One run

    async def _record(self, request: RouteRequest) -> RunRecord:
        run = run_or_404(await self._host.history.snapshot(request.path["run_id"]))
        kept = self._kept_of(run.run_id, request.query.first_step)
        async with kept.lock:
            is_whole = await self._read(kept.fold, run, request.compute)
            record = await request.compute(kept.fold.view.record, long=True)
            if kept.fold.has_a_gap:
                deleted = Fact(record.facts[0].at, "Its oldest steps have been deleted.")
                record.facts.insert(1, deleted)
            record.behind, state = not is_whole, record.card.state
            if is_whole and state.terminal and state is not State.SUCCEEDED:
                await self._add_what_is_next(record, kept, request)
        return record

    async def _add_what_is_next(
        self, record: RunRecord, kept: _Kept, request: RouteRequest
    ) -> None:
        view = kept.fold.view
        record.taken_up_by, record.started_again_by = await self._successors(view.run_id)
        if record.taken_up_by or record.started_again_by or view.workflow is None:
            return
        if view.status.started.lease_ms is not None:
            record.no_plan = _HAD_A_LEASE
            return
        is_offered = partial(self._library.has, view.workflow)
        if request.role == "operator" and not await request.compute(is_offered, long=True):
            record.no_plan = _NOT_IN_THE_LIBRARY
            return
        record.may_start_again = True
        try:
            if kept.plan is None:  # This reads all of the run's events again.
                remaining = await self._host.resubmitter.plan(view.run_id)
                kept.plan = plan_in_words(remaining, view, self._folder.titles)
        except CannotResubmit as refusal:
            record.no_plan = f"What remains is not known: {refusal}."
        record.plan = kept.plan

    async def _table(self, request: RouteRequest) -> bytes:
        from roboarc.tables import writing

        run = run_or_404(await self._host.history.snapshot(request.path["run_id"]))
        result = result_or_409(run)
        kept = self._kept_of(run.run_id, 0)

        def write() -> bytes:
            for grid in results.output_grids(kept.fold.view):
                if grid.name == request.query.output:
                    shortfall = writing.shortfall(result.run_id, result.state, result.error)
                    return writing.rows_table(grid.columns, grid.rows, shortfall)
            raise Refusal(404, f"the run has no table {quote(request.query.output)}")

        async with kept.lock:
            read_to = kept.fold.seq
            while not await self._read(kept.fold, run, request.compute):
                if kept.fold.seq == read_to:
                    raise Refusal(503, "the store does not give this run's events. Ask again.")
                read_to = kept.fold.seq
            return await request.compute(write, long=True)

    def _kept_of(self, run_id: str, first_step: int) -> _Kept:
        if (kept := self._kept.get((run_id, first_step))) is None:
            view = RecordedRun(run_id, self._folder.titles, self._folder.name_of, first_step)
            kept = _Kept(Fold(view))
        return self._kept.keep((run_id, first_step), kept)

    async def _read(self, fold: Fold[RecordedRun], run: RunSnapshot, compute: Compute) -> bool:
        is_whole = await self._folder.catch_up(fold, compute, trio.current_time() + folds.READ_S)
        if is_whole and run.result:
            await self._folder.end(fold.view, run.result)
        return is_whole
