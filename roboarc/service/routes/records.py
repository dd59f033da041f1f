"""The routes that give screens the past in words: the history, one run's record, and the news."""

from functools import partial
from typing import Annotated

import trio
from msgspec import Meta, Struct
from msgspec.structs import replace

from roboarc.contracts.announcements import STOP_ALL_BY
from roboarc.contracts.api import EndedRuns, RunSnapshot, parse_states
from roboarc.contracts.events import format_time
from roboarc.contracts.results import State
from roboarc.contracts.text import quote
from roboarc.errors import CannotResubmit
from roboarc.execution.prompts import RAN_OUT
from roboarc.host import Host
from roboarc.service.library import LibraryRoutes
from roboarc.service.routes import folds
from roboarc.service.routes.folds import Fold, Folder, Latest
from roboarc.service.routes.history import parsed, run_or_404
from roboarc.service.routes.routing import Compute, Refusal, Route, RouteRequest
from roboarc.support.clock import unix_time
from roboarc.view import news, results
from roboarc.view.cards import HistoryPage
from roboarc.view.news import News, NewsList
from roboarc.view.plans import plan_in_words
from roboarc.view.record import Fact, RecordedRun, RunRecord

PAGE_RUNS = 20
SHOWN_NEWS = 20
KEPT_RECORDS = 8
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


class RecordRoutes:
    """Reads a long run a part at a time, and apart from the view of the present."""

    def __init__(self, host: Host, folder: Folder, library: LibraryRoutes) -> None:
        self._host = host
        self._folder = folder
        self._library = library
        self._folds: Latest[tuple[Fold[RecordedRun], trio.Lock]] = Latest(KEPT_RECORDS)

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
        of_prompts = [
            news.of_prompt(prompt, at, why, self._folder.name_of, has_run_out=why == RAN_OUT)
            for prompt, at, why in closed
        ]
        of_runs, is_cut = await self._setbacks(since, request.compute)
        # Each kind has room of its own, so that a day of answers pushes no failure out.
        missed = [each for each in of_prompts if each.kind == "unanswered"]
        others = [each for each in of_prompts if each.kind != "unanswered"]
        items = [*of_runs, *missed[-SHOWN_NEWS:], *others[-SHOWN_NEWS:]]
        items.sort(key=lambda each: each.at, reverse=True)
        return NewsList(items, now, has_more=is_cut or len(missed) > SHOWN_NEWS)

    async def _setbacks(self, since: float, compute: Compute) -> tuple[list[News], bool]:
        """Return the runs that failed or that a stop-all ended, and whether there may be more."""
        ended = partial(self._host.history.ended, limit=SHOWN_NEWS + 1)
        which = EndedRuns(frozenset({State.FAILED, State.TIMED_OUT}), since=format_time(since))
        failed = [run for _, run in await ended(which)]
        canceled = await ended(replace(which, states=frozenset({State.CANCELED})))
        stopped = [run for _, run in canceled if (run.canceled_by or "").startswith(STOP_ALL_BY)]
        taken_up_by = self._host.resubmitter.taken_up_by
        left = [run for run in (*failed, *stopped) if not await taken_up_by(run.run_id)]
        cards = await self._folder.cards_of_ended(left, compute)
        found = [news.of_setback(card, run.error) for card, run in zip(cards, left, strict=True)]
        return found, len(failed) > SHOWN_NEWS

    # One run

    async def _record(self, request: RouteRequest) -> RunRecord:
        run = run_or_404(await self._host.history.snapshot(request.path["run_id"]))
        fold, lock = self._fold(run.run_id, request.query.first_step)
        async with lock:
            is_whole = await self._read(fold, run, request.compute)
            record = await request.compute(fold.view.record, long=True)
            if fold.has_a_gap:
                record.facts.insert(
                    1, Fact(record.facts[0].at, "Its oldest steps have been deleted.")
                )
            record.behind = not is_whole
            if is_whole and record.card.state.terminal and run.state is not State.SUCCEEDED:
                await self._add_what_is_next(record, fold.view, request)
        return record

    async def _add_what_is_next(
        self, record: RunRecord, view: RecordedRun, request: RouteRequest
    ) -> None:
        resubmitter, workflow = self._host.resubmitter, view.workflow
        record.taken_up_by = await resubmitter.taken_up_by(view.run_id)
        if record.taken_up_by or workflow is None:
            return
        if view.status.started.lease_ms is not None:
            record.no_plan = _HAD_A_LEASE
            return
        is_offered = partial(self._library.has, workflow)
        if request.role == "operator" and not await request.compute(is_offered, long=True):
            record.no_plan = _NOT_IN_THE_LIBRARY
            return
        record.may_start_again = True
        try:
            plan = await resubmitter.plan(view.run_id)
        except CannotResubmit as refusal:
            record.no_plan = f"What remains is not known: {refusal}."
        else:
            record.plan = plan_in_words(plan, view, self._folder.titles)

    async def _table(self, request: RouteRequest) -> bytes:
        from roboarc.tables import writing

        run = run_or_404(await self._host.history.snapshot(request.path["run_id"]))
        if (result := run.result) is None:
            raise Refusal(409, f"{run.run_id} is {run.state}, and has no outputs until it ends.")
        fold, lock = self._fold(run.run_id, 0)

        def write() -> bytes:
            for grid in results.output_grids(fold.view):
                if grid.name == request.query.output:
                    shortfall = writing.shortfall(result.run_id, result.state, result.error)
                    return writing.rows_table(grid.columns, grid.rows, shortfall)
            raise Refusal(404, f"the run has no table {quote(request.query.output)}")

        async with lock:
            read_to = fold.seq
            while not await self._read(fold, run, request.compute):
                if fold.seq == read_to:
                    raise Refusal(503, "the store does not give this run's events. Ask again.")
                read_to = fold.seq
            return await request.compute(write, long=True)

    def _fold(self, run_id: str, first_step: int) -> tuple[Fold[RecordedRun], trio.Lock]:
        if (kept := self._folds.get((run_id, first_step))) is None:
            view = RecordedRun(run_id, self._folder.titles, self._folder.name_of, first_step)
            kept = Fold(view), trio.Lock()
        return self._folds.keep((run_id, first_step), kept)

    async def _read(self, fold: Fold[RecordedRun], run: RunSnapshot, compute: Compute) -> bool:
        is_whole = await self._folder.catch_up(fold, compute, trio.current_time() + folds.READ_S)
        if is_whole and run.result:
            fold.view.end_as(run.result)
        return is_whole
