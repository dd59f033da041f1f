"""Routes that start, list, read and cancel runs."""

from collections.abc import AsyncGenerator
from itertools import count
from typing import Annotated
from weakref import WeakKeyDictionary

from msgspec import Meta, Struct

from roboarc.contracts.api import Cleared, RunPage, RunReply, RunSnapshot, RunStarted, RunSummary
from roboarc.contracts.base import TimeoutMs
from roboarc.contracts.events import Event
from roboarc.contracts.trace import TraceRecord, trace_line
from roboarc.contracts.workflow import Workflow
from roboarc.execution.run import Run, journal_of
from roboarc.execution.runtime import Runtime
from roboarc.preflight import parse_inputs
from roboarc.service.routing import Call, Refusal, Route

MAX_ACTIVE_RUNS = 100


class AfterSeq(Struct):
    after_seq: Annotated[int, Meta(ge=0)] = 0


class Page(Struct):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    before: Annotated[int, Meta(ge=1)] = 0


class Lease(Struct):
    lease_ms: TimeoutMs = 0  # Not None, which would let `lease_ms=null` pass for no lease.


class RunRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # Pages are cut by these numbers, which hold while runs start and are dropped.
        self._numbers: WeakKeyDictionary[Run, int] = WeakKeyDictionary()
        numbers = count(1)
        runtime.on_start(lambda run: self._numbers.update({run: next(numbers)}))

    def routes(self) -> list[Route]:
        return [
            Route(
                "POST",
                "/runs",
                self._start,
                "Start a run. With `lease_ms`, it is cancelled unless renewed that often",
                RunStarted,
                body=Workflow,
                query=Lease,
                takes_inputs=True,
                status=201,
                refusals=(409, 429),
            ),
            Route("GET", "/runs", self._list, "The runs, newest first", RunPage, query=Page),
            Route("DELETE", "/runs", self._clear, "Forget the finished runs", Cleared),
            Route("GET", "/runs/<run_id>", self._snapshot, "A run's state", RunSnapshot),
            Route("POST", "/runs/<run_id>/cancel", self._cancel, "Ask a run to stop", RunReply),
            Route("POST", "/runs/<run_id>/renew", self._renew, "Extend a run's lease", RunReply),
            Route(
                "GET",
                "/runs/<run_id>/events",
                lambda call: _event_array(self._run_of(call), call.query.after_seq),
                "A run's events so far. As a WebSocket, it goes on live",
                list[Event],
                query=AfterSeq,
            ),
            Route(
                "GET",
                "/runs/<run_id>/trace",
                lambda call: _trace_lines(self._run_of(call)),
                "A run's trace so far, one record a line",
                TraceRecord,
                media_type="application/jsonl",
            ),
        ]

    def find(self, run_id: str) -> Run:
        if run := self._runtime.get_run(run_id):
            return run
        raise Refusal(404, "run not found")

    def _run_of(self, call: Call) -> Run:
        return self.find(call.path["run_id"])

    def _start(self, call: Call) -> RunStarted:
        if len(self._runtime.active_runs()) >= MAX_ACTIVE_RUNS:
            raise Refusal(
                429,
                f"this host already has its limit of {MAX_ACTIVE_RUNS} active runs. "
                "Wait for one to end, or cancel one.",
            )
        run = self._runtime.start(
            call.body,
            parse_inputs(call.body, call.inputs),
            started_by=call.who,
            lease_ms=call.query.lease_ms or None,
        )
        return RunStarted(run.run_id, self._runtime.profile.id, run.state)

    def _list(self, call: Call) -> RunPage:
        runs = self._runtime.list_runs()[::-1]
        if call.query.before:
            runs = [run for run in runs if self._numbers[run] < call.query.before]
        page = runs[: call.query.limit]
        following = self._numbers[page[-1]] if len(page) < len(runs) else None
        return RunPage([_summary(run) for run in page], following)

    def _clear(self, call: Call) -> Cleared:
        return Cleared(self._runtime.clear_finished_runs())

    def _snapshot(self, call: Call) -> RunSnapshot:
        run = self._run_of(call)
        profile_id = self._runtime.profile.id
        return RunSnapshot(run.run_id, profile_id, run.state, run.done, run.last_seq, run.outcome)

    def _cancel(self, call: Call) -> RunReply:
        run = self._run_of(call)
        return RunReply(run.run_id, run.cancel(call.who), run.state)

    def _renew(self, call: Call) -> RunReply:
        run = self._run_of(call)
        return RunReply(run.run_id, run.renew(), run.state)


def _summary(run: Run) -> RunSummary:
    return RunSummary(
        run_id=run.run_id,
        workflow_id=run.workflow.id,
        state=run.state,
        started_at=run.started_at,
        finished_at=run.outcome.finished_at if run.outcome else None,
        error=run.outcome.error if run.outcome else None,
    )


# A run can have many megabytes of events, so both of these go out a batch at a time.


async def _event_array(run: Run, after_seq: int) -> AsyncGenerator[bytes, None]:
    cursor = journal_of(run).cursor(after_seq)
    separator = b"["
    while entries := cursor.read_nowait().entries:
        if events := [entry.payload for entry in entries if entry.kind == "event"]:
            yield separator + b",".join(events)
            separator = b","
    yield b"[]" if separator == b"[" else b"]"


async def _trace_lines(run: Run) -> AsyncGenerator[bytes, None]:
    cursor = journal_of(run).cursor()
    while entries := cursor.read_nowait().entries:
        yield b"".join(trace_line(entry.kind, entry.payload) for entry in entries)
