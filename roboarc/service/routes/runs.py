"""Routes that start, cancel, pause and continue runs.

A start may name a workflow of the host's library, and may carry an `Idempotency-Key`.
"""

from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from hashlib import sha256
from weakref import WeakValueDictionary

import trio
from msgspec import Struct
from msgspec.structs import asdict

from roboarc.contracts.api import (
    IDEMPOTENCY_KEY,
    Cleared,
    KeyMemory,
    Library,
    LibraryEntry,
    RunReply,
    RunStarted,
)
from roboarc.contracts.base import Id, Priority, TimeoutMs, encode, encode_sorted
from roboarc.contracts.results import State
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import Workflow
from roboarc.execution.run import Run
from roboarc.execution.submission import Submission
from roboarc.host import Host
from roboarc.service.routes.history import run_or_404
from roboarc.service.routes.robot import Seen, seen_by
from roboarc.service.routes.routing import Refusal, Route, RouteRequest, bad_input
from roboarc.support.clock import unix_time
from roboarc.workflow.files import WorkflowFile
from roboarc.workflow.resources import only_stops
from roboarc.workflow.static_values import is_slow_to_validate
from roboarc.workflow.values import parse_inputs

MAX_ACTIVE_RUNS = 100
MAX_WAITING_RUNS = 1000  # Queued or paused. They are not counted as active.
MAX_KEY_CHARS = 255
KEPT_KEYS = 10_000


class StartQuery(Seen):
    """The query of `POST /runs`, apart from the workflow's inputs."""

    workflow: Id = ""
    lease_ms: TimeoutMs = 0  # Not None, which would let `lease_ms=null` pass for no lease.
    queue: bool = False
    priority: Priority | None = None


class RunRoutes:
    """The routes that change runs. Those that only read them are in `history.py`."""

    def __init__(self, host: Host, library: "LibraryRoutes") -> None:
        self._host = host
        self._library = library
        self._runtime = host.runtime
        self._history = host.history
        self._log = host.log
        self._keys = _IdempotencyKeys(host)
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
                query=StartQuery,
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
        """Start a run, unless the request repeats an earlier one with the same key."""
        is_stop = await request.compute(lambda: only_stops(request.body, self._runtime.profile))
        start = partial(self._start_anew, request, is_stop)
        return await self._keys.start_once(request, start, is_stop=is_stop)

    async def _start_anew(self, request: RouteRequest, is_stop: bool) -> Run:
        """Validate the workflow and start a run. A workflow that only stops needs no room."""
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
        """Wait for the host's `before_start` hooks, then raise a 429 if there are too many runs."""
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


def _limit_reached(unfinished: list[Run]) -> str | None:
    """Return, in words, the limit on runs that has been reached, or None."""
    waiting = sum(run.state in (State.QUEUED, State.PAUSED) for run in unfinished)
    if waiting >= MAX_WAITING_RUNS:
        return f"{MAX_WAITING_RUNS} queued or paused runs"
    if len(unfinished) - waiting >= MAX_ACTIVE_RUNS:
        return f"{MAX_ACTIVE_RUNS} active runs"
    return None


class LibraryRoutes:
    """The workflows that a host offers by id. They are read once, so no request opens a file."""

    def __init__(self, host: Host, files: Sequence[WorkflowFile]) -> None:
        self._documents = {file.workflow.id: encode(file.workflow) for file in files}
        self._listing = encode(Library([_library_entry(host, file) for file in files]))

    def routes(self) -> list[Route]:
        summary = "The workflows that can be started by id, with their inputs"
        return [Route("GET", "/workflows", lambda _: self._listing, summary, Library)]

    def document(self, workflow_id: str) -> bytes:
        """Return a workflow of the library as JSON. Raise a 404 if there is none with this id."""
        if workflow_id in self._documents:
            return self._documents[workflow_id]
        hint = did_you_mean(workflow_id, self._documents) or " GET /workflows lists them."
        if not self._documents:
            hint = " This host offers none: start it with --workflows DIR."
        raise Refusal(404, f"there is no workflow {quote(workflow_id)}.{hint}")


def _library_entry(host: Host, file: WorkflowFile) -> LibraryEntry:
    """Describe a workflow for the listing, and log a notice if this robot cannot run it."""
    workflow = file.workflow
    report = host.runtime.validate(workflow)
    if not report.valid:
        first = next(issue for issue in report.issues if issue.severity == "error")
        host.log.notify(f"this robot cannot run {workflow.id!r}: {file.locate(first)}")
    return LibraryEntry(
        id=workflow.id,
        name=workflow.name,
        description=workflow.description,
        inputs=workflow.inputs,
        outputs=list(workflow.outputs),
        valid=report.valid,
        issues=report.issues,
    )


class _KeyedStart(Struct, gc=False):
    """The request that first used an idempotency key, and the run that it started."""

    request: str  # A digest.
    run_id: str
    accepted_at: float = 0


class _IdempotencyKeys:
    """The keys of earlier starts. The same key and request give the same run, and start nothing.

    The newest KEPT_KEYS are in memory. Older ones are looked up in the store, if there is one.
    """

    def __init__(self, host: Host) -> None:
        self._history = host.history
        self._store = host.store
        self._profile_id = host.runtime.profile.id
        self._kept: OrderedDict[str, _KeyedStart] = OrderedDict()
        self._key_locks: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        self._known_since = trio.current_time()
        if host.store:
            self._known_since -= max(unix_time() - host.store.created, 0)

    def memory(self) -> KeyMemory:
        """Return how far back the keys are known, which tells a client whether a retry is safe."""
        return KeyMemory(trio.current_time() - self._known_since)

    async def start_once(
        self, request: RouteRequest, start: Callable[[], Awaitable[Run]], *, is_stop: bool
    ) -> RunStarted:
        """Call `start` and reply with its run, or with the earlier run if the key is known.

        With a store, the run is on disk before the reply. A stop never waits for the store, so its
        key is looked up only in memory.
        """
        if (key := _key_of(request)) is None:
            run = await start()
        else:
            # `seen` is left out, because a retry may have seen a newer status.
            query = {key: it for key, it in asdict(request.query).items() if key != "seen"}
            asked = (request.body, request.inputs, query)
            digest = await request.compute(lambda: sha256(encode_sorted(asked)).hexdigest())
            # A retry may arrive while the first request is still being handled.
            async with self._key_locks.setdefault(key, trio.Lock()):
                earlier = self._kept.get(key) or (None if is_stop else await self._stored(key))
                if earlier:
                    return await self._repeat(key, earlier, digest)
                run = await start()
                self._remember(key, _KeyedStart(digest, run.run_id, trio.current_time()))
        started = RunStarted(run.run_id, self._profile_id, run.state)
        if self._store and not is_stop:
            await self._store.recorder.flush(run.run_id)
        return started

    async def _stored(self, key: str) -> _KeyedStart | None:
        row = await self._store.run_with_key(key) if self._store else None
        return _KeyedStart(row.request or "", row.run_id) if row else None

    def _remember(self, key: str, keyed: _KeyedStart) -> None:
        self._kept[key] = keyed
        if self._store:
            self._store.recorder.attach_key(keyed.run_id, key, keyed.request)
        if len(self._kept) > KEPT_KEYS:
            _, forgotten = self._kept.popitem(last=False)
            if not self._store:
                self._known_since = forgotten.accepted_at

    async def _repeat(self, key: str, earlier: _KeyedStart, digest: str) -> RunStarted:
        """Reply with the run that this key started earlier.

        Raise a 422 if the key came with another request, and a 410 if the run is no longer kept.
        """
        if earlier.request != digest:
            message = (
                f"the {IDEMPOTENCY_KEY} {quote(key)} started {earlier.run_id}, with another"
                " request. Give each request a key of its own."
            )
            raise bad_input("value_error", ["header", IDEMPOTENCY_KEY], message, key)
        if self._store and self._store.recorder.is_recording(earlier.run_id):
            await self._store.recorder.flush(earlier.run_id)
        if run := await self._history.snapshot(earlier.run_id):
            return RunStarted(run.run_id, run.profile_id, run.state)
        raise Refusal(410, f"this request started {earlier.run_id}, which is no longer kept")


def _key_of(request: RouteRequest) -> str | None:
    """Return the request's idempotency key, or None. Raise a 422 if it is malformed."""
    key = request.headers.get(IDEMPOTENCY_KEY)
    if key is not None and not (0 < len(key) <= MAX_KEY_CHARS and key.isprintable()):
        message = f"an {IDEMPOTENCY_KEY} has 1 to {MAX_KEY_CHARS} printable characters"
        raise bad_input("value_error", ["header", IDEMPOTENCY_KEY], message)
    return key
