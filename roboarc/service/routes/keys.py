"""Makes a start happen once: it is on disk before its reply, and its key starts nothing more."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import NoReturn
from weakref import WeakValueDictionary

import trio
from msgspec import Struct
from msgspec.structs import asdict

from roboarc.contracts.api import IDEMPOTENCY_KEY, KeyMemory, RunStarted
from roboarc.contracts.base import encode_sorted
from roboarc.contracts.text import quote
from roboarc.execution.run import Run
from roboarc.host import Host
from roboarc.service.routes.routing import Refusal, RouteRequest, bad_input

MAX_KEY_CHARS = 255
"""The most characters in an `Idempotency-Key`."""
KEPT_KEYS = 10_000
"""How many of the latest keys a host with no store remembers."""

Start = Callable[[], Awaitable[Run]]


class _KeyedStart(Struct, gc=False):
    """The request that first used an idempotency key, and the run that it started."""

    request: str  # A digest.
    run_id: str
    accepted_at: float = 0


class Starts:
    """Starts runs for requests. The same key and request give the same run, and start nothing.

    The newest KEPT_KEYS are in memory. Older ones are looked up in the store, if there is one.
    """

    def __init__(self, host: Host) -> None:
        self._history = host.history
        self._store = host.store
        self._log = host.log
        self._standstill = host.arbiter.standstill
        self._profile_id = host.runtime.profile.id
        self._kept: OrderedDict[str, _KeyedStart] = OrderedDict()
        self._key_locks: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        self._withdrawn: set[str] = set()  # A disk that had stalled may yet write their keys.
        self._known_since = trio.current_time()  # Of those in memory.

    def memory(self) -> KeyMemory:
        """Return how far back the keys are known, which tells a client whether a retry is safe."""
        if self._store:
            return KeyMemory(self._store.recorder.retention.whole_s)
        return KeyMemory(trio.current_time() - self._known_since)

    async def start_once(self, request: RouteRequest, start: Start, *, is_stop: bool) -> RunStarted:
        """Call `start` and reply with its run, or with the earlier run if the key is known.

        With a store, the run is on disk before the reply, or the reply is a 503. A stop never waits
        for the store, so its key is looked up only in memory.
        """
        if (key := _key_of(request)) is None:
            run = await self.record(request, start, is_stop)
        else:
            # `seen` is left out, because a retry may have seen a newer status.
            query = {key: it for key, it in asdict(request.query).items() if key != "seen"}
            # So is a library's document, which a reload may have changed.
            asked = (None if query.get("workflow") else request.body, request.inputs, query)
            digest = await request.compute(lambda: sha256(encode_sorted(asked)).hexdigest())
            # A retry may arrive while the first request is still being handled.
            async with self._key_locks.setdefault(key, trio.Lock()):
                earlier = self._kept.get(key) or (None if is_stop else await self._stored(key))
                if earlier:
                    return await self._repeat(key, earlier, digest)
                run = await self.record(request, start, is_stop, key, digest)
                self._remember(key, _KeyedStart(digest, run.run_id, trio.current_time()))
        return RunStarted(run.run_id, self._profile_id, run.state)

    async def run_id_of(self, key: str) -> str | None:
        """Return the id of the run that the store has under this key, if any."""
        stored = await self._stored(key)
        return stored.run_id if stored else None

    async def record(
        self,
        request: RouteRequest,
        start: Start,
        is_stop: bool = False,
        key: str = "",
        digest: str = "",
    ) -> Run:
        """Call `start`, and withdraw its run if the store cannot record it, unless it is a stop.

        No step of a run is called before the run is on disk, apart from a stop capability.
        """
        if self._store is None:
            return await start()
        recorder, standstill = self._store.recorder, self._standstill.lasting
        # A start ends a standstill at once, so then the disk is tried first.
        in_doubt = recorder.is_failing or standstill
        if in_doubt and not is_stop and (problem := await recorder.test_the_disk()):
            self._refuse(request, problem)
        run = await start()
        if key:
            recorder.attach_key(run.run_id, key, digest)
        if is_stop:
            return run
        with trio.CancelScope(shield=True):  # A client that hangs up may ask again, by its key.
            problem = await recorder.record_start(run.run_id)
        if problem:
            self._withdrawn.add(run.run_id)
            run.cancel("the store")
            if standstill:
                self._standstill.begin(standstill)
            self._refuse(request, problem)
        return run

    def _refuse(self, request: RouteRequest, problem: str) -> NoReturn:
        message = f"nothing was started, because the store cannot record it: {problem}"
        self._log.note_refusal(request.body.id, request.who, "store_unavailable", message)
        raise Refusal(503, message)

    async def _stored(self, key: str) -> _KeyedStart | None:
        row = await self._store.run_with_key(key) if self._store else None
        if row is None or row.run_id in self._withdrawn:
            return None
        return _KeyedStart(row.request or "", row.run_id)

    def _remember(self, key: str, keyed: _KeyedStart) -> None:
        self._kept[key] = keyed
        if len(self._kept) > KEPT_KEYS:
            _, forgotten = self._kept.popitem(last=False)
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
