"""The state that both state.json and the bus carry: the engine's, and the host's own."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
import trio

from roboarc.contracts.base import encode
from roboarc.contracts.results import RunResult
from roboarc.contracts.senses import SenseView
from roboarc.event_log import Batch
from roboarc.execution.run import Run
from roboarc.execution.runtime import Runtime
from roboarc.export.tail import Tail
from roboarc.host import Host
from roboarc.support.clock import is_virtual, unix_time

_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@asynccontextmanager
async def open_state_file(host: Host, path: Path) -> AsyncIterator[None]:
    """Keep state.json current while the block runs.

    A reader always sees one whole version, and a slow disk delays no tick.
    """
    state = ExportedState(host.runtime)
    tail = Tail(host.log.cursor(sleeps_through=("engine_view", "block")))

    async def write_changes() -> None:
        written: dict[str, bytes] = {}
        failing = False
        while batch := await tail.read():
            state.update(batch)
            if state.values == written or not state.has_engines_keys:
                continue
            written = dict(state.values)
            try:
                await _replace(path, state.document())
            except OSError as error:
                if not failing:
                    host.log.notify(f"{path}: cannot write it: {error.strerror}")
                failing = True
            else:
                failing = False

    async with tail.followed_by(write_changes):
        yield


async def _replace(path: Path, content: bytes) -> None:
    def write() -> None:
        draft = path.with_name(f".{path.name}.new")
        draft.write_bytes(content)
        draft.replace(path)

    if is_virtual():
        write()
    else:
        await trio.to_thread.run_sync(write, abandon_on_cancel=True)


class ExportedState:
    """The state, kept up to date from the log. `values` has the JSON of each top-level key."""

    def __init__(self, runtime: Runtime) -> None:
        self.values: dict[str, bytes] = {}
        self.has_engines_keys = False
        self._runtime = runtime
        self._active = list(runtime.active_runs())
        self._latest: RunResult | None = None
        runtime.on_start(self._watch)
        self._read_runtime()

    def update(self, batch: Batch) -> None:
        """Apply a batch. Raises `msgspec.ValidationError` if the engine's state is no object."""
        newest = {entry.kind: entry.payload for entry in batch.entries}
        if document := newest.get("engine_state"):
            self.values.update({key: bytes(raw) for key, raw in _decode_keys(document).items()})
            self.has_engines_keys = True
        if view := newest.get("senses"):
            self._read_senses(msgspec.json.decode(view, type=SenseView))
        if status := newest.get("status"):
            self._keep({"status": status})
        if batch.missed or "event" in newest or "resources" in newest:
            self._read_runtime()

    def document(self) -> bytes:
        return encode({key: msgspec.Raw(value) for key, value in self.values.items()})

    def _watch(self, run: Run) -> None:
        # Pruned here too, since nobody calls `update` while a broker or a disk is away.
        self._retire_finished_runs()
        if run not in self._active:  # A restored run is there already.
            self._active.append(run)

    def _retire_finished_runs(self) -> None:
        results = [run.outcome for run in self._active if run.outcome]
        self._latest = max(reversed(results), key=lambda r: r.finished_at, default=self._latest)
        self._active = [run for run in self._active if not run.outcome]

    def _read_runtime(self) -> None:
        self._retire_finished_runs()
        active = [
            {"run_id": run.run_id, "workflow_id": run.workflow.id, "state": run.state}
            for run in self._active
        ]
        resources = self._runtime.resources().resources
        ours = {
            "runs": encode({"active": active, "latest": self._latest}),
            "quarantine": encode({r.name: r.quarantine for r in resources if r.quarantine}),
        }
        self._keep(ours)

    def _read_senses(self, view: SenseView) -> None:
        """Keep the readings and interlocks. Leave out their ages, which would always change."""
        readings = {name: state.value for name, state in view.senses.items()}
        self._keep({"readings": encode(readings), "interlocks": encode(view.interlocks)})

    def _keep(self, ours: dict[str, bytes]) -> None:
        """Store these keys, and set `updated` if any of them has changed."""
        if not ours.items() <= self.values.items():
            self.values.update(updated=encode(unix_time()), **ours)
