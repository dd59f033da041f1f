"""Keeps state.json current. A reader sees one whole version, and a slow disk delays no tick."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from roboarc.clock import is_virtual
from roboarc.export.standing_state import StandingState
from roboarc.export.tail import Tail
from roboarc.host import Host


@asynccontextmanager
async def open_state_file(host: Host, path: Path) -> AsyncIterator[None]:
    state = StandingState(host.runtime)
    tail = Tail(host.log.cursor())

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
