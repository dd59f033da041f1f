"""Starts the child under ROS's own Python. child/__init__.py describes their messages."""

import os
import socket
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import trio

from roboarc import RoboArcError

CHILD = Path(__file__).parent / "child" / "__main__.py"
START_S = 60.0
EXIT_S = 2.0

ChildMessage = dict[str, Any]


def ask_child(python: str, *, patience_s: float = START_S, **request: Any) -> ChildMessage:
    """Start a child, ask it one thing, and return its answer. This blocks."""
    ours, theirs = socket.socketpair()
    with ours, theirs, ours.makefile("rb") as answers:
        try:
            child = subprocess.Popen(
                _command(python), stdin=theirs.fileno(), stdout=subprocess.DEVNULL
            )
        except OSError as error:
            raise _cannot_start(python, error) from None
        theirs.close()
        ours.settimeout(patience_s)
        answer = b""
        with child:
            try:
                with suppress(OSError):
                    ours.sendall(_encode(request))
                    answer = answers.readline()
                with suppress(subprocess.TimeoutExpired):
                    child.wait(EXIT_S)  # So that it leaves the graph in order.
            finally:
                child.kill()
    return check_answer(msgspec.json.decode(answer) if answer else None, python)


def check_answer(answer: ChildMessage | None, python: str) -> ChildMessage:
    """Return a child's first message. Raise RoboArcError if it is a refusal, or did not come."""
    if answer is None:
        raise RoboArcError(
            f"{python} ended or hung without an answer. Set `python` to the Python that has rclpy,"
            " 3.10 or later."
        )
    if answer["event"] == "refused":
        raise RoboArcError(answer["message"])
    return answer


class Child:
    """A running child, and the socket to it."""

    def __init__(self, process: trio.Process, stream: trio.SocketStream) -> None:
        self.process = process
        self._stream = stream
        self._unread = bytearray()
        self._outbox, self._unsent = trio.open_memory_channel[bytes](float("inf"))

    def send(self, **request: Any) -> None:
        """Queue a message for the child, without waiting."""
        self._outbox.send_nowait(_encode(request))

    async def receive(self, patience_s: float) -> ChildMessage | None:
        """Return the next message, or None if the child has ended or is silent for that long."""
        while (end := self._unread.find(b"\n")) < 0:
            data = b""
            with trio.move_on_after(patience_s), suppress(trio.BrokenResourceError):
                data = await self._stream.receive_some()
            if not data:
                return None
            self._unread += data
        message: ChildMessage = msgspec.json.decode(self._unread[:end])
        del self._unread[: end + 1]
        return message

    def close_socket(self) -> None:
        with suppress(OSError):
            self._stream.socket.shutdown(socket.SHUT_RDWR)

    async def write(self) -> None:
        """Write the queued messages to the socket, until it breaks."""
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            async for data in self._unsent:
                await self._stream.send_all(data)


@asynccontextmanager
async def open_child(python: str, notify: Callable[[str], None]) -> AsyncIterator[Child]:
    """Start a child, and pass what it prints to `notify`.

    Leaving the block closes the socket, as the host's death would. The child then cancels its
    goals, and ends.
    """
    ours, theirs = socket.socketpair()
    with ours:
        try:
            with theirs:
                # A session of its own, so that it outlives a kill of the host's process group.
                process = await trio.lowlevel.open_process(
                    _command(python),
                    stdin=theirs.fileno(),
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
        except OSError as error:
            raise _cannot_start(python, error) from None
        child = Child(process, trio.SocketStream(trio.socket.from_stdlib_socket(ours)))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(child.write)
            nursery.start_soon(_relay_output, process, notify)
            try:
                yield child
            finally:
                child.close_socket()
                with trio.move_on_after(EXIT_S, shield=True):
                    await process.wait()
                if process.returncode is None:
                    notify(f"ros2: process {process.pid} stays on, to cancel its goals")
                nursery.cancel_scope.cancel()


async def _relay_output(process: trio.Process, notify: Callable[[str], None]) -> None:
    assert process.stdout is not None
    async with process.stdout as output:
        async for data in output:
            for line in data.decode(errors="replace").splitlines():
                notify(f"ros2: {line}")


def _command(python: str) -> list[str]:
    return [os.path.expanduser(python), str(CHILD)]  # noqa: PTH111 - Path would drop a leading ./


def _encode(request: ChildMessage) -> bytes:
    return msgspec.json.encode(request) + b"\n"


def _cannot_start(python: str, error: OSError) -> RoboArcError:
    return RoboArcError(
        f"cannot start {python}: {error.strerror}. Set `python` to the Python that has rclpy."
    )
