"""`Idempotency-Key`: the same key and request give the same run, and start nothing."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable
from hashlib import sha256
from weakref import WeakValueDictionary

import trio
from msgspec import Struct
from msgspec.structs import asdict

from roboarc.contracts.api import IDEMPOTENCY_KEY, KeyMemory, RunStarted
from roboarc.contracts.base import encode_sorted
from roboarc.contracts.text import quote
from roboarc.execution.run import Run
from roboarc.host import Host
from roboarc.service.routing import Refusal, RouteRequest, bad_input
from roboarc.support.clock import unix_time

MAX_KEY_CHARS = 255
KEPT_KEYS = 10_000


class _Keyed(Struct, gc=False):
    request: str  # A digest.
    run_id: str
    accepted_at: float = 0


class Keys:
    def __init__(self, host: Host) -> None:
        self._history = host.history
        self._store = host.store
        self._profile_id = host.runtime.profile.id
        self._kept: OrderedDict[str, _Keyed] = OrderedDict()
        self._turns: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        self._known_since = trio.current_time()
        if host.store:
            self._known_since -= max(unix_time() - host.store.created, 0)

    def memory(self) -> KeyMemory:
        return KeyMemory(trio.current_time() - self._known_since)

    async def start_once(
        self, request: RouteRequest, start: Callable[[], Awaitable[Run]], *, is_stop: bool
    ) -> RunStarted:
        """With a store, the run is on disk before the reply. A stop does not wait for that."""
        if (key := _key_of(request)) is None:
            run = await start()
        else:
            query = {key: it for key, it in asdict(request.query).items() if key != "seen"}
            asked = (request.body, request.inputs, query)  # A retry may have seen more.
            digest = await request.compute(lambda: sha256(encode_sorted(asked)).hexdigest())
            async with self._turns.setdefault(key, trio.Lock()):  # A retry may overtake the first.
                earlier = self._kept.get(key) or (None if is_stop else await self._stored(key))
                if earlier:
                    return await self._repeat(key, earlier, digest)
                run = await start()
                self._remember(key, _Keyed(digest, run.run_id, trio.current_time()))
        started = RunStarted(run.run_id, self._profile_id, run.state)
        if self._store and not is_stop:
            await self._store.recorder.flush(run.run_id)
        return started

    async def _stored(self, key: str) -> _Keyed | None:
        row = await self._store.run_with_key(key) if self._store else None
        return _Keyed(row.request or "", row.run_id) if row else None

    def _remember(self, key: str, keyed: _Keyed) -> None:
        self._kept[key] = keyed
        if self._store:
            self._store.recorder.attach_key(keyed.run_id, key, keyed.request)
        if len(self._kept) > KEPT_KEYS:
            _, forgotten = self._kept.popitem(last=False)
            if not self._store:
                self._known_since = forgotten.accepted_at

    async def _repeat(self, key: str, earlier: _Keyed, digest: str) -> RunStarted:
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
    key = request.headers.get(IDEMPOTENCY_KEY)
    if key is not None and not (0 < len(key) <= MAX_KEY_CHARS and key.isprintable()):
        message = f"an {IDEMPOTENCY_KEY} has 1 to {MAX_KEY_CHARS} printable characters"
        raise bad_input("value_error", ["header", IDEMPOTENCY_KEY], message)
    return key
