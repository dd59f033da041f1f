"""Routes that let a fleet claim the robot, start its run at most once, and learn how that ended."""

import secrets
from collections.abc import Awaitable
from dataclasses import replace
from typing import Annotated, NamedTuple
from urllib.parse import quote

import trio
from msgspec import Meta, Struct

from roboarc.contracts.api import RunSnapshot
from roboarc.contracts.base import Id, Priority
from roboarc.contracts.claims import CLAIMED, FRESH_S, KEY_PREFIX, NO_STORE, Claim, Readiness
from roboarc.contracts.reports import ValidationReport
from roboarc.contracts.results import INTERRUPTED
from roboarc.contracts.workflow import Workflow, start_condition
from roboarc.errors import InvalidWorkflow
from roboarc.execution.idle import comes_first
from roboarc.execution.run import Run
from roboarc.execution.submission import Submission
from roboarc.host import Host
from roboarc.service.library import LibraryRoutes
from roboarc.service.routes.keys import Starts
from roboarc.service.routes.robot import Seen, seen_by
from roboarc.service.routes.routing import Refusal, Route, RouteRequest
from roboarc.service.routes.runs import validate_start

OPEN_S = 5.0  # How long a claim keeps the robot from other missions.
WAIT_S = 2.0
WORKER_SILENCE_S = 7.0
FORGOTTEN = (
    "the host cannot say what became of this claim: it no longer has the store that it had, or"
    " that has lost or deleted this part"
)


class ClaimQuery(Struct):
    workflow: Id = ""
    mission: Annotated[str, Meta(max_length=1000)] = ""
    priority: Priority | None = None


class WorkerQuery(Struct):
    worker: Annotated[bool, Meta(description="The sender is the robot's worker.")] = False


class WaitQuery(Struct):
    wait: Annotated[bool, Meta(description=f"Wait up to {WAIT_S:g} s for the run's end.")] = False


class _Offer(NamedTuple):
    """The claim that was last made, and the run that it may start."""

    key: str
    submission: Submission
    report: ValidationReport
    lapses_at: float


class ClaimRoutes:
    """Keeps the one open claim in memory, so that a restart closes it. The store has the rest.

    A key names a mark of the store. While the store has that mark, it has every run since, and so
    a key that it lacks has started nothing.
    """

    def __init__(self, host: Host, library: LibraryRoutes, starts: Starts) -> None:
        self._host = host
        self._library = library
        self._starts = starts
        self._offer: _Offer | None = None
        self._worker_heard_at: float | None = None
        self._starting = trio.Lock()  # Until a run is on disk, or is withdrawn.

    def routes(self) -> list[Route]:
        claim = Route(
            "POST",
            "/claims",
            self._claim,
            f"Keep the robot for a fleet's mission for {OPEN_S:g} s, if it could start that now",
            Claim,
            body=Workflow,
            query=ClaimQuery,
            named_body=lambda it: self._library.last_document(it.workflow) if it.workflow else None,
            for_operators=True,
            takes_inputs=True,
            refusals=(404, 409, 503),
        )
        return [
            Route(
                "GET",
                "/readiness",
                self._look,
                "Whether the robot could start a fleet's mission now",
                Readiness,
                query=WorkerQuery,
            ),
            replace(
                claim,
                path="/readiness",
                handler=self._check,
                summary="The same for one workflow and its inputs. Nothing is claimed",
                reply=Readiness,
                refusals=(404,),
            ),
            claim,
            Route(
                "GET",
                "/claims/<key>",
                self._read,
                "How a claim and its run stand",
                Claim,
                query=WaitQuery,
                refusals=(410, 503),
            ),
            Route(
                "POST",
                "/claims/<key>/start",
                self._start,
                f"Start an open claim's run. `seen` may be at most {FRESH_S:g} s old",
                Claim,
                query=Seen,
                for_operators=True,
                refusals=(409, 410, 503),
            ),
            Route(
                "POST",
                "/claims/<key>/cancel",
                self._cancel,
                "Close a claim, and ask its run to stop if it has one",
                Claim,
                for_operators=True,
                refusals=(410, 503),
            ),
        ]

    # Whether the robot is ready

    def _look(self, request: RouteRequest) -> Readiness:
        if request.query.worker:
            self._worker_heard_at = trio.current_time()
        return self._readiness()

    def _readiness(self, asked: Submission | None = None) -> Readiness:
        heard_at, has_store = self._worker_heard_at, self._host.store is not None
        has_worker = None if heard_at is None else trio.current_time() < heard_at + WORKER_SILENCE_S
        return Readiness(self._obstacle(asked), has_store, has_worker, list(self._running()))

    def _obstacle(self, asked: Submission | None) -> str | None:
        """Return why the robot could not start any mission now, or not the one that is `asked`."""
        host, status = self._host, self._host.runtime.status()
        if host.store is None:
            return NO_STORE
        if host.store.recorder.is_failing:
            return "its store cannot be written"
        if status.stopped:
            return "it is stopped"
        if status.alarms:
            return status.alarms[0].text
        if status.standstill:  # A person's own start would lift it. A fleet's must not.
            return status.standstill
        for run in (*self._running().values(), *filter(comes_first, host.runs.active.values())):
            return f"{run.workflow.name!r} is {run.state}"
        if self._open_offer():
            return CLAIMED
        condition = start_condition(asked.workflow, asked.inputs) if asked else None
        if condition and not host.senses.holds(condition):
            return f"the workflow's start_when does not hold: {condition}"
        return None

    def _running(self) -> dict[str, Run]:
        """Return the runs of claims that have not ended, by their keys."""
        keyed = self._host.store.recorder.unfinished_by_key() if self._host.store else {}
        return {key: run for key, run in keyed.items() if key.startswith(KEY_PREFIX)}

    def _open_offer(self, key: str | None = None) -> _Offer | None:
        offer = self._offer
        is_open = offer and key in (None, offer.key) and trio.current_time() < offer.lapses_at
        return offer if is_open else None

    async def _check(self, request: RouteRequest) -> Readiness:
        submission, _ = await self._validated(request)
        return self._readiness(submission)

    async def _validated(self, request: RouteRequest) -> tuple[Submission, ValidationReport]:
        """Return the run that a request asks for. Raises `InvalidWorkflow`, or a 404."""
        workflow, query = request.body, request.query
        if query.workflow:
            self._library.check_offered(workflow.id)
        inputs, report = await validate_start(request, self._host.runtime)
        if not report.valid:
            raise InvalidWorkflow(report)
        by = request.who + (f", for the mission {query.mission}" if query.mission else "")
        asked = Submission(workflow=workflow, inputs=inputs, started_by=by, priority=query.priority)
        return asked, report

    # A claim's life

    async def _claim(self, request: RouteRequest) -> Claim:
        submission, report = await self._validated(request)
        mark = await self._host.store.newest_mark() if self._host.store else None
        if (obstacle := self._obstacle(submission)) or mark is None:
            raise Refusal(409, obstacle or "its store is not ready")
        key = f"{KEY_PREFIX}{mark}:{secrets.token_hex(8)}:{quote(request.query.mission, '')}"
        self._offer = _Offer(key, submission, report, trio.current_time() + OPEN_S)
        return Claim(key, True, None, self._host.arbiter.stamps.now())

    async def _start(self, request: RouteRequest) -> Claim:
        """Start the run, unless the claim is closed. So a repeat only says how it stands."""
        host, key = self._host, request.path["key"]

        async def start() -> Run:
            for wait in host.before_start:
                await wait()
            if (offer := self._open_offer(key)) is None:
                raise Refusal(409, "the claim has closed")
            if host.arbiter.stamps.now() - request.query.seen > FRESH_S:
                raise Refusal(409, f"this start was decided more than {FRESH_S:g} s ago")
            self._offer = None
            if obstacle := self._obstacle(offer.submission):
                raise Refusal(409, obstacle)
            seen = seen_by(request, host)
            return host.runs.start(offer.submission, report=offer.report, seen=seen)

        async with self._starting:
            if offer := self._open_offer(key):
                request = replace(request, body=offer.submission.workflow)
                await self._starts.record(request, start, key=key)
        return await self._standing(key)

    def _cancel(self, request: RouteRequest) -> Awaitable[Claim]:
        """Cancel first, and then reply. A client that hangs up cannot interrupt its own cancel."""
        key = request.path["key"]
        if self._open_offer(key):
            self._offer = None
        if run := self._running().get(key):
            run.cancel(request.who)
        return self._standing(key)

    async def _read(self, request: RouteRequest) -> Claim:
        key = request.path["key"]
        if request.query.wait and (run := self._running().get(key)):
            with trio.move_on_after(WAIT_S):
                await run.result()
        return await self._standing(key)

    async def _standing(self, key: str) -> Claim:
        async with self._starting:
            is_open = self._open_offer(key) is not None
        run = None if is_open else await self._run_of(key)
        return Claim(key, is_open, run, self._host.arbiter.stamps.now())

    async def _run_of(self, key: str) -> RunSnapshot | None:
        """Return a closed claim's run, or None if it surely has none. Raise a 410 if unsure."""
        store, history = self._host.store, self._host.history
        if run := self._running().get(key):
            return await history.snapshot(run.run_id)
        if store is None:
            raise Refusal(410, FORGOTTEN)
        if (run_id := await self._starts.run_id_of(key)) is None:
            if await store.has_mark(key.removeprefix(KEY_PREFIX).partition(":")[0]):
                return None
            raise Refusal(410, FORGOTTEN)
        # An end is told only once it is on disk. After a crash, the run could otherwise go on.
        if store.recorder.is_recording(run_id) and (problem := await store.recorder.flush(run_id)):
            raise Refusal(503, f"its run has ended, but the store cannot record that: {problem}")
        snapshot = await history.snapshot(run_id)
        error = snapshot.result.error if snapshot and snapshot.result else None
        was_broken_off = error is not None and error.code == INTERRUPTED
        if snapshot is None or (was_broken_off and await history.is_in_doubt(run_id)):
            raise Refusal(410, FORGOTTEN)
        return snapshot
