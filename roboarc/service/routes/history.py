"""Routes that read runs, whether the host has them in memory or only in its store."""

import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from roboarc.contracts.api import Report, RunFilter, RunPage, RunSnapshot, parse_since, parse_states
from roboarc.contracts.events import Event, TraceRecord, trace_line
from roboarc.contracts.results import RunResult
from roboarc.event_log import RawEntries
from roboarc.host import Host
from roboarc.service.routes.routing import Refusal, Route, RouteRequest, bad_input
from roboarc.support.clock import unix_time

T = TypeVar("T")


class AfterSeq(Struct):
    """The query for a run's events: the last `seq` that the reader already has."""

    after_seq: Annotated[int, Meta(ge=0)] = 0
    """Only the events after this `seq` are sent."""


class SomeEvents(AfterSeq):
    limit: Annotated[int, Meta(ge=1, description="The most events to return.")] = 0


class Since(Struct):
    since: Annotated[
        str, Meta(description="Where to begin: an age such as `7d`, or an ISO time.")
    ] = ""


class PageQuery(Since):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    """The most runs on one page."""
    before: Annotated[int, Meta(ge=1)] = 0
    """The `next` of the page before."""
    state: Annotated[str, Meta(description="The states to list, with commas between them.")] = ""


def history_routes(host: Host) -> list[Route]:
    """Return the routes for the list of runs, one run's state, events and trace, and the report."""
    history = host.history

    async def page(request: RouteRequest) -> RunPage:
        query = request.query
        states = parsed("state", query.state, parse_states) if query.state else frozenset()
        return await history.page(RunFilter(states, _since(query), query.before), query.limit)

    async def snapshot(request: RouteRequest) -> RunSnapshot:
        return run_or_404(await history.snapshot(request.path["run_id"]))

    async def events(request: RouteRequest) -> AsyncGenerator[bytes, None]:
        batches = await history.entries(request.path["run_id"], request.query.after_seq)
        return _event_array(run_or_404(batches), request.query.limit or sys.maxsize)

    async def trace(request: RouteRequest) -> AsyncGenerator[bytes, None]:
        return _trace_lines(run_or_404(await history.entries(request.path["run_id"])))

    async def report(request: RouteRequest) -> Report:
        if host.store is None:
            raise Refusal(404, "this host keeps no history to report on. Serve it with --store.")
        return await host.store.report(_since(request.query))

    return [
        Route("GET", "/runs", page, "Lists the runs, newest first.", RunPage, query=PageQuery),
        Route(
            "GET", "/runs/<run_id>", snapshot, "Returns a run's state and its result.", RunSnapshot
        ),
        Route(
            "GET",
            "/runs/<run_id>/events",
            events,
            "Returns a run's events so far.",
            list[Event],
            query=SomeEvents,
        ),
        Route(
            "GET",
            "/runs/<run_id>/trace",
            trace,
            "Returns a run's trace so far, with one record on each line.",
            TraceRecord,
            media_type="application/jsonl",
        ),
        Route(
            "GET",
            "/report",
            report,
            "Counts outcomes, failures and refused starts. It needs a store.",
            Report,
            query=Since,
            refusals=(404,),
        ),
    ]


def run_or_404(run: T | None) -> T:
    """Return what a look-up of a run gave. Raise a 404 if it gave None."""
    if run is None:
        raise Refusal(404, "run not found")
    return run


def result_or_409(run: RunSnapshot) -> RunResult:
    """Return a run's result, for its outputs. Raise a 409 if it has not ended."""
    if run.result is None:
        raise Refusal(409, f"{run.run_id} is {run.state}, and has no outputs until it ends.")
    return run.result


def _since(query: Since) -> str:
    if not query.since:
        return ""
    return parsed("since", query.since, lambda text: parse_since(text, unix_time()))


def parsed(name: str, text: str, parse: Callable[[str], T]) -> T:
    """Parse the query parameter `name`, and turn a `ValueError` into a 422."""
    try:
        return parse(text)
    except ValueError as error:
        raise bad_input("value_error", ["query", name], f"{name}: {error}", text) from None


# A run can have many megabytes of events, so both of these go out a batch at a time.


async def _event_array(
    batches: AsyncIterator[RawEntries], limit: int
) -> AsyncGenerator[bytes, None]:
    """Yield the first `limit` events as one JSON array, in chunks."""
    separator = b"["
    async for batch in batches:
        if events := [payload for kind, payload in batch if kind == "event"][:limit]:
            yield separator + b",".join(events)
            separator, limit = b",", limit - len(events)
        if limit == 0:
            break
    yield b"[]" if separator == b"[" else b"]"


async def _trace_lines(batches: AsyncIterator[RawEntries]) -> AsyncGenerator[bytes, None]:
    async for batch in batches:
        yield b"".join(trace_line(kind, payload) for kind, payload in batch)
