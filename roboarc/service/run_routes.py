"""Routes that start and cancel runs."""

from collections.abc import Awaitable, Callable
from functools import partial

from roboarc.contracts.api import IDEMPOTENCY_KEY, Cleared, KeyMemory, RunReply, RunStarted
from roboarc.contracts.base import Id, Priority, TimeoutMs
from roboarc.contracts.results import State
from roboarc.contracts.workflow import Workflow
from roboarc.execution.run import Run
from roboarc.execution.submission import Submission
from roboarc.host import Host
from roboarc.service.history_routes import found
from roboarc.service.idempotency import Keys
from roboarc.service.library import LibraryRoutes
from roboarc.service.robot_routes import Seen, seen_by
from roboarc.service.routing import Refusal, Route, RouteRequest
from roboarc.workflow.resources import only_stops
from roboarc.workflow.static_values import is_slow_to_validate
from roboarc.workflow.values import parse_inputs

MAX_ACTIVE_RUNS = 100
MAX_WAITING_RUNS = 1000  # Queued or paused. They are not counted as active.


class Start(Seen):
    workflow: Id = ""
    lease_ms: TimeoutMs = 0  # Not None, which would let `lease_ms=null` pass for no lease.
    queue: bool = False
    priority: Priority | None = None


class RunRoutes:
    def __init__(self, host: Host, library: LibraryRoutes) -> None:
        self._host = host
        self._library = library
        self._runtime = host.runtime
        self._history = host.history
        self._log = host.log
        self._keys = Keys(host)
        self._before_start = host.before_start

    def routes(self) -> list[Route]:
        return [
            Route(
                "POST",
                "/runs",
                self._start,
                "Start the workflow in the body, or the library's `workflow`. With `lease_ms`,"
                " it is cancelled unless renewed that often",
                RunStarted,
                body=Workflow,
                query=Start,
                named_body=lambda query: (
                    self._library.document(query.workflow) if query.workflow else None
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
                lambda _: self._keys.memory(),
                "How far back the host knows the keys of starts, and so whether a retry is safe",
                KeyMemory,
            ),
            Route("DELETE", "/runs", self._clear, "Drop finished runs from memory", Cleared),
            Route(
                "POST",
                "/runs/<run_id>/cancel",
                self._cancel,
                "Ask a run to stop",
                RunReply,
                for_operators=True,
            ),
            Route(
                "POST",
                "/runs/<run_id>/pause",
                self._pause,
                "Ask a run to pause",
                RunReply,
                for_operators=True,
            ),
            Route(
                "POST",
                "/runs/<run_id>/continue",
                self._continue,
                "Let a paused run go on",
                RunReply,
                query=Seen,
                for_operators=True,
                refusals=(409,),
            ),
            Route("POST", "/runs/<run_id>/renew", self._renew, "Extend a run's lease", RunReply),
        ]

    async def _start(self, request: RouteRequest) -> RunStarted:
        is_stop = await request.compute(lambda: only_stops(request.body, self._runtime.profile))
        start = partial(self._start_anew, request, is_stop)
        return await self._keys.start_once(request, start, is_stop=is_stop)

    async def _start_anew(self, request: RouteRequest, is_stop: bool) -> Run:
        runtime, workflow = self._runtime, request.body
        inputs = await request.compute(lambda: parse_inputs(workflow, request.inputs))
        report = await request.compute(
            lambda: runtime.validate(workflow, inputs), long=is_slow_to_validate(workflow)
        )
        if not is_stop:
            await self._wait_for_room(request)
        submission = Submission(
            workflow=workflow,
            inputs=inputs,
            started_by=request.who,
            lease_ms=request.query.lease_ms or None,
            queue=request.query.queue,
            priority=request.query.priority,
        )
        return self._host.runs.start(submission, report=report, seen=seen_by(request, self._host))

    async def _wait_for_room(self, request: RouteRequest) -> None:
        for wait in self._before_start:
            await wait()
        if limit := _limit_reached([run for run in self._runtime.list_runs() if not run.done]):
            message = (
                f"this host already has its limit of {limit}. Wait for one to end, or cancel one."
            )
            self._log.note_refusal(request.body.id, request.who, "too_many_runs", message)
            raise Refusal(429, message)

    def _clear(self, request: RouteRequest) -> Cleared:
        return Cleared(self._runtime.clear_finished_runs())

    def _ask(
        self, request: RouteRequest, action: Callable[[Run], bool]
    ) -> RunReply | Awaitable[RunReply]:
        """Not async, so that a client that hangs up cannot come between a cancel and its run."""
        run_id = request.path["run_id"]
        if run := self._runtime.get_run(run_id):
            return RunReply(run_id, action(run), run.state)
        return self._too_late(run_id)

    async def _too_late(self, run_id: str) -> RunReply:
        return RunReply(run_id, False, found(await self._history.snapshot(run_id)).state)

    def _cancel(self, request: RouteRequest) -> RunReply | Awaitable[RunReply]:
        return self._ask(request, lambda run: run.cancel(request.who))

    def _renew(self, request: RouteRequest) -> RunReply | Awaitable[RunReply]:
        return self._ask(request, Run.renew)

    def _pause(self, request: RouteRequest) -> RunReply | Awaitable[RunReply]:
        return self._ask(request, lambda run: run.pause(request.who))

    def _continue(self, request: RouteRequest) -> RunReply | Awaitable[RunReply]:
        seen = seen_by(request, self._host)
        return self._ask(request, lambda run: run.continue_(request.who, seen=seen))


def _limit_reached(unfinished: list[Run]) -> str | None:
    waiting = sum(run.state in (State.QUEUED, State.PAUSED) for run in unfinished)
    if waiting >= MAX_WAITING_RUNS:
        return f"{MAX_WAITING_RUNS} queued or paused runs"
    if len(unfinished) - waiting >= MAX_ACTIVE_RUNS:
        return f"{MAX_ACTIVE_RUNS} active runs"
    return None
