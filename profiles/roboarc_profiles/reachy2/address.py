"""Decides which endpoint to drive: the one that the environment names, or our own child.

It reads these environment variables:

- `REACHY_HOST`: The endpoint that `reachy2-sim` drives. It is an error if that does not answer.
  Without it, the profile uses an endpoint that listens at 127.0.0.1, or else starts its own.
- `REACHY_PORT`: The port of the Reachy 2 endpoint. Without it, that is 50051.
"""

import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio

from roboarc import RoboArcError

from ..names import name_by_address

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 50051
CHILD_START_LIMIT_S = 60


@asynccontextmanager
async def endpoint_address(notify: Callable[[str], None]) -> AsyncIterator[tuple[str, int]]:
    """Yield the host and port to connect to. Start a simulated endpoint if there is no other."""
    host, port = _host_from_environment(), _port_from_environment()
    if host or _is_listening(port):
        yield host or DEFAULT_HOST, port
        return
    async with _child_endpoint() as child_port:
        notify(
            f"REACHY_HOST is not set and nothing listens at {DEFAULT_HOST}:{port}, "
            f"so a simulated Reachy 2 was started at {DEFAULT_HOST}:{child_port}."
        )
        yield DEFAULT_HOST, child_port


def robot_name(_settings: object) -> str | None:
    """Name the robot by its endpoint's address, or return None if we will start our own.

    An endpoint on this machine gets a name too, since it may be a real robot's.
    """
    host, port = _host_from_environment(), _port_from_environment()
    return name_by_address(host or DEFAULT_HOST, port) if host or _is_listening(port) else None


def _host_from_environment() -> str:
    return os.environ.get("REACHY_HOST", "").strip()


def _port_from_environment() -> int:
    text = os.environ.get("REACHY_PORT", "").strip() or str(DEFAULT_PORT)
    if not (text.isdecimal() and 1 <= int(text) <= 65535):
        raise RoboArcError(f"REACHY_PORT is {text!r}, but must be a port from 1 to 65535.")
    return int(text)


def _is_listening(port: int) -> bool:
    try:
        socket.create_connection((DEFAULT_HOST, port), timeout=1).close()
    except OSError as error:
        return isinstance(error, TimeoutError)  # On loopback, only a busy listener is silent.
    return True


@asynccontextmanager
async def _child_endpoint() -> AsyncIterator[int]:
    """Run a simulated endpoint as a child process, and yield its port."""
    child = await trio.lowlevel.open_process(
        [sys.executable, "-P", "-m", f"{__package__}.endpoint.server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Ctrl-C goes to the terminal's whole group, and the arms must still be there to stop.
        start_new_session=True,
    )
    assert child.stdin is not None
    assert child.stdout is not None
    try:
        line = b""
        with trio.move_on_after(CHILD_START_LIMIT_S):
            line = bytes(await child.stdout.receive_some())
        if not line.strip().isdigit():
            raise RoboArcError(
                "The simulated Reachy 2 did not start. `roboarc sim reachy2` will show why."
            )
        yield int(line)
    finally:
        child.kill()  # It keeps nothing, and this also ends one that is frozen.
        with trio.CancelScope(shield=True):
            await child.wait()
            await child.stdin.aclose()
            await child.stdout.aclose()
