"""Routes that start, resubmit, cancel, pause and continue runs.

A start may name a workflow of the host's library, and may carry an `Idempotency-Key`.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from roboarc.contracts.api import (
    IDEMPOTENCY_KEY,
    Cleared,
    KeyMemory,
    Remaining,
    RunReplies,
    RunReply,
    RunStarted,
)
from roboarc.contracts.base import Id, Priority, TimeoutMs
from roboarc.contracts.places import Unfinished
from roboarc.contracts.reports import ValidationReport
from roboarc.contracts.results import State
from roboarc.contracts.workflow import Workflow
from roboarc.execution.run import Run
from roboarc.execution.runtime import Runtime
from roboarc.execution.submission import Submission
from roboarc.host import Host
from roboarc.service.library import LibraryRoutes
from roboarc.service.routes.history import run_or_404
from roboarc.service.routes.keys import Starts
from roboarc.service.routes.robot import Seen, seen_by
from roboarc.service.routes.routing import Refusal, Route, RouteRequest
from roboarc.workflow.resources import only_stops
from roboarc.workflow.static_values import is_slow_to_validate
from roboarc.workflow.typed_inputs import parse_inputs

MAX_ACTIVE_RUNS = 100
"""The most runs that are under way. A further start gets a 429, unless its workflow only stops the
robot."""
MAX_WAITING_RUNS = 1000
"""The most runs that are queued or paused, beside those. A further start is refused in the same
way."""


class StartQuery(Seen):
    """The query of `POST /runs`, apart from the workflow's inputs."""

    workflow: Id = ""
    """The id of a workflow of the library. The request then has no body. An unknown id is a 404."""
    lease_ms: TimeoutMs = 0  # Not None, which would let `lease_ms=null` pass for no lease.
    """The run is cancelled unless it is renewed this often."""
    queue: bool = True
    """With false, a run that cannot start at once is refused with a 409."""
    priority: Priority | None = None
    """The run's priority in the queue, in place of the workflow's own."""


class ResubmitQuery(Seen):
    remaining: bool = False
    """Whether to do only what is left of the run."""
    unfinished: Unfinished | None = None
    """What to do about steps that may be half done: do them again, or give up their lap."""
    lease_ms: TimeoutMs = 0
    """The new run is cancelled unless it is renewed this often."""


class _EarlierRun(NamedTuple):
    """Stands in for the workflow, in a request to start that of an earlier run."""

    id: str
    run_id: str


class RunRoutes:
    """The routes that change runs. Those that only read them are in `history.py`."""

    def __init__(self, host: Host, library: LibraryRoutes, starts: Starts) -> None:
        self._host = host
        self._library = library
        self._runtime = host.runtime
        self._history = host.history
        self._log = host.log
        self._starts = starts
        self._before_start = host.before_start

    def routes(self) -> list[Route]:
        return [
            Route(
                "POST",
                "/runs",
                self._start,
                "Starts the workflow in the body, or one of the library. The reply is a 422 with"
                " the validation report if the robot cannot run it. It is a 409 during a stop-all"
                " or if a resource is in quarantine, and a 503 if the store cannot record the run."
                " The same request with the same key gets the same run, or a 410 if that is no"
                " longer kept.",
                RunStarted,
                body=Workflow,
                query=StartQuery,
                named_body=lambda query: (
                    self._library.last_document(query.workflow) if query.workflow else None
                ),
                for_operators=True,
                takes_inputs=True,
                status=201,
                refusals=(404, 409, 410, 429, 503),
                headers=(IDEMPOTENCY_KEY,),
            ),
            Route(
                "GET",
                "/idempotency",
                lambda _: self._starts.memory(),
                "Says how far back the host knows the keys of starts, and so whether a retry is"
                " safe.",
                KeyMemory,
            ),
            Route(
                "GET",
                "/runs/<run_id>/remaining",
                lambda request: self._host.resubmitter.plan(request.path["run_id"]),
                "Returns the plan for what is left of a run that did not succeed. Nothing starts.",
                Remaining,
                refusals=(404, 409),
            ),
            Route(
                "POST",
                "/runs/<run_id>/resubmit",
                self._resubmit,
                "Starts an ended run's workflow again, or only what is left of it. The operator's"
                " token may do so only while the library has that same document.",
                RunStarted,
                query=ResubmitQuery,
                for_operators=True,
                status=201,
                refusals=(404, 409, 410, 429, 503),
                headers=(IDEMPOTENCY_KEY,),
            ),
            Route(
                "POST",
                "/runs/cancel",
                lambda request: _replies(self._host.runs.cancel_all(request.who)),
                "Asks every run to stop, queued ones too.",
                RunReplies,
                for_operators=True,
            ),
            Route(
                "POST",
                "/runs/pause",
                lambda request: _replies(self._host.runs.pause_all(request.who)),
                "Asks every run to pause, queued ones too.",
                RunReplies,
                for_operators=True,
            ),
            Route(
                "POST",
                "/runs/continue",
                self._continue_all,
                "Lets every paused run go on.",
                RunReplies,
                query=Seen,
                for_operators=True,
                refusals=(409,),
            ),
            Route(
                "DELETE",
                "/runs",
                self._clear,
                "Drops the finished runs from memory, but not from a store.",
                Cleared,
            ),
            Route(
                "POST",
                "/runs/<run_id>/cancel",
                self._cancel,
                "Asks a run to stop. The run's result says whether the stop was seen.",
                RunReply,
                for_operators=True,
            ),
            Route(
                "POST",
                "/runs/<run_id>/pause",
                self._pause,
                "Asks a run to pause.",
                RunReply,
                for_operators=True,
            ),
            Route(
                "POST",
                "/runs/<run_id>/continue",
                self._continue,
                "Lets a paused run go on.",
                RunReply,
                query=Seen,
                for_operators=True,
                refusals=(409,),
            ),
            Route("POST", "/runs/<run_id>/renew", self._renew, "Renews a run's lease.", RunReply),
        ]

    async def _start(self, request: RouteRequest) -> RunStarted:
        """Start a run, unless the request repeats an earlier one with the same key."""
        is_stop = await request.compute(lambda: only_stops(request.body, self._runtime.profile))
        start = partial(self._start_anew, request, is_stop)
        return await self._starts.start_once(request, start, is_stop=is_stop)

    async def _start_anew(self, request: RouteRequest, is_stop: bool) -> Run:
        """Validate the workflow and start a run. A workflow that only stops needs no room."""
        workflow = request.body
        inputs, report = await validate_start(request, self._runtime)
        if not is_stop:
            await self._wait_for_room(request)
        if request.query.workflow:
            self._library.check_offered(workflow.id)
        submission = Submission(
            workflow=workflow,
            inputs=inputs,
            started_by=request.who,
            lease_ms=request.query.lease_ms or None,
            queue=request.query.queue,
            priority=request.query.priority,
        )
        return self._host.runs.start(submission, report=report, seen=seen_by(request, self._host))

    async def _resubmit(self, request: RouteRequest) -> RunStarted:
        """Start an ended run again. An operator may do so only for a workflow of the library."""
        run_id, query = request.path["run_id"], request.query
        result = run_or_404(await self._history.snapshot(run_id)).result
        request = replace(request, body=_EarlierRun(result.workflow_id if result else "", run_id))

        def check(workflow: Workflow) -> None:
            if request.role == "operator" and not self._library.has(workflow):
                raise Refusal(403, "the operator's token may only start what the library has now.")

        async def start() -> Run:
            await self._wait_for_room(request)
            return await self._host.resubmitter.start(
                run_id,
                remaining=query.remaining,
                unfinished=query.unfinished,
                started_by=request.who,
                lease_ms=query.lease_ms or None,
                seen=seen_by(request, self._host),
                check=check,
            )

        return await self._starts.start_once(request, start, is_stop=False)

    async def _wait_for_room(self, request: RouteRequest) -> None:
        """Wait for the host's `before_start` hooks, then raise a 429 if there are too many runs."""
        for wait in self._before_start:
            await wait()
        if limit := _limit_reached(self._runtime.active_runs()):
            message = (
                f"this host already has its limit of {limit}. Wait for one to end, or cancel one."
            )
            self._log.note_refusal(request.body.id, request.who, "too_many_runs", message)
            raise Refusal(429, message)

    def _clear(self, request: RouteRequest) -> Cleared:
        return Cleared(self._runtime.clear_finished_runs())

    def _apply(
        self, request: RouteRequest, action: Callable[[Run], bool]
    ) -> RunReply | Awaitable[RunReply]:
        """Call `action` on the run that the path names, and reply whether the run accepted it.

        This is not async, so that a client that hangs up cannot interrupt its own cancel.
        """
        run_id = request.path["run_id"]
        if run := self._runtime.get_run(run_id):
            return RunReply(run_id, action(run), run.state)
        return self._reply_from_history(run_id)

    async def _reply_from_history(self, run_id: str) -> RunReply:
        """Reply "not accepted" for a run that is no longer in memory, or raise a 404."""
        return RunReply(run_id, False, run_or_404(await self._history.snapshot(run_id)).state)

    def _cancel(self, request: RouteRequest) -> RunReply | Awaitable[RunReply]:
        return self._apply(request, lambda run: run.cancel(request.who))

    def _renew(self, request: RouteRequest) -> RunReply | Awaitable[RunReply]:
        return self._apply(request, Run.renew)

    def _pause(self, request: RouteRequest) -> RunReply | Awaitable[RunReply]:
        return self._apply(request, lambda run: run.pause(request.who))

    def _continue(self, request: RouteRequest) -> RunReply | Awaitable[RunReply]:
        seen = seen_by(request, self._host)
        return self._apply(request, lambda run: run.continue_(request.who, seen=seen))

    def _continue_all(self, request: RouteRequest) -> RunReplies:
        return _replies(self._host.runs.continue_all(request.who, seen_by(request, self._host)))


async def validate_start(
    request: RouteRequest, runtime: Runtime
) -> tuple[dict[str, Any], ValidationReport]:
    """Return the inputs of a request to start a workflow, and the report on it with those."""
    workflow = request.body
    inputs = await request.compute(lambda: parse_inputs(workflow, request.inputs))
    report = await request.compute(
        lambda: runtime.validate(workflow, inputs), long=is_slow_to_validate(workflow)
    )
    return inputs, report


def _replies(asked: list[tuple[Run, bool]]) -> RunReplies:
    return RunReplies([RunReply(run.run_id, accepted, run.state) for run, accepted in asked])


def _limit_reached(unfinished: list[Run]) -> str | None:
    """Return, in words, the limit on runs that has been reached, or None."""
    waiting = sum(run.state in (State.QUEUED, State.PAUSED) for run in unfinished)
    if waiting >= MAX_WAITING_RUNS:
        return f"{MAX_WAITING_RUNS} queued or paused runs"
    if len(unfinished) - waiting >= MAX_ACTIVE_RUNS:
        return f"{MAX_ACTIVE_RUNS} active runs"
    return None
