"""Where the runtime feed comes from: a running host, a pipe or a recording."""

import codecs
import os
import sys
from collections.abc import AsyncGenerator, Callable
from pathlib import Path
from typing import Any

import msgspec
import trio

from roboarc.client import Client, HostRestarted, LinkLost
from roboarc.contracts.blocks import BLOCK_TYPES
from roboarc.errors import RoboArcError

MAX_LINE_BYTES = 2**20
MAX_BAD_LINES = 20
"""After this many in a row, the file is taken not to be a feed at all."""


class _Typed(msgspec.Struct):
    t: str


class Block(_Typed):
    """What cues are made of. Looser than our own blocks, so that reachy-mini-cli's fit too."""

    ts: float = 0.0
    action: str = ""
    doa: float | None = None
    speech: bool = False
    rms: float | None = None
    pat: tuple[str, str] | None = None
    face: str | None = None
    name_mentioned: bool = False
    rule: str = ""
    behavior: str | None = None
    disable: tuple[str, ...] = ()
    name: str = ""
    detail: dict[str, Any] = {}


@trio.as_safe_channel
async def blocks_of_host(
    client: Client, report: Callable[[str], None]
) -> AsyncGenerator[Block, None]:
    """The host's blocks from now on, across lost links and restarts."""
    following = False
    async with client.follow_log(after=None) as updates:
        async for update in updates:
            if isinstance(update, LinkLost):
                following = False
                report(f"lost the host at {client.url}: {update.reason}; trying again")
            elif not isinstance(update, HostRestarted):
                if not following:
                    following = True
                    report(f"following the host at {client.url}")
                for entry in update.entries:
                    if entry.kind == "block":
                        yield msgspec.json.decode(entry.payload, type=Block)


@trio.as_safe_channel
async def blocks_of_file(path: str, report: Callable[[str], None]) -> AsyncGenerator[Block, None]:
    """The blocks of a file, or of stdin for `-`. Lines of another type are skipped."""
    name = "stdin" if path == "-" else path
    number = bad_in_a_row = 0
    async with _lines(path, name) as lines:
        async for line in lines:
            number += 1
            try:
                block = _decode(line.removeprefix(codecs.BOM_UTF8))
            except (ValueError, RecursionError) as error:
                report(f"{name}, line {number}: skipped, as it is not a block: {error}")
                bad_in_a_row += 1
                if bad_in_a_row == MAX_BAD_LINES:
                    raise RoboArcError(
                        f"{name} is not a runtime feed, which is UTF-8 with one JSON object a line."
                    ) from None
                continue
            if block:
                bad_in_a_row = 0
                yield block


def is_recording(path: str) -> bool:
    """Whether all of this feed is there already, so that nothing arrives during a turn."""
    return Path("/dev/stdin" if path == "-" else path).is_file()


def _decode(line: bytes) -> Block | None:
    if line.strip() and msgspec.json.decode(line, type=_Typed).t in BLOCK_TYPES:
        return msgspec.json.decode(line, type=Block)
    return None


@trio.as_safe_channel
async def _lines(path: str, name: str) -> AsyncGenerator[bytes, None]:
    # Unbuffered, since a thread left waiting on a quiet pipe would hold a buffer's lock at exit.
    def open_file() -> int:
        return os.dup(sys.stdin.fileno()) if path == "-" else os.open(path, os.O_RDONLY)

    rest = b""
    try:
        fd = await trio.to_thread.run_sync(open_file, abandon_on_cancel=True)
        try:
            while chunk := await trio.to_thread.run_sync(
                os.read, fd, 2**16, abandon_on_cancel=True
            ):
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    yield line
                if len(rest) > MAX_LINE_BYTES:
                    raise RoboArcError(f"{name}: a line is longer than {MAX_LINE_BYTES:,} bytes")
        finally:
            os.close(fd)
    except OSError as error:
        raise RoboArcError(f"{name}: cannot read it: {error.strerror}") from None
    yield rest
