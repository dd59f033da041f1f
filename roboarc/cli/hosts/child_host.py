"""A `roboarc serve` that lives as long as its parent does: the parent's side, then the child's."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click
import trio

from roboarc.cli.hosts.signals import SUSPENDING, stop_signals
from roboarc.contracts.text import printable
from roboarc.errors import RoboArcError

if TYPE_CHECKING:
    from roboarc.cli.hosts.process import Shutdown
    from roboarc.host import Host

LAST_LINES = 20
WATCH_S = 0.05
PATIENCE_S = 3.0


@contextmanager
def child_host(flags: Sequence[str]) -> Iterator[str]:
    """Yields its URL. Unless the block ends well, the end of its stdin has it do a stop-all.

    Exits 1 unless the host ended with every stop confirmed.
    """
    serve = [sys.executable, "-P", "-m", "roboarc", "serve", "--port=0", "--exit-with-stdin"]
    with tempfile.TemporaryFile("w+", errors="replace") as stderr:
        child = subprocess.Popen(
            [*serve, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,  # Not the terminal, which the dashboard has, nor a pipe, which fills.
            text=True,
            start_new_session=True,  # A hangup must not kill it before it has stopped the robot.
        )
        assert child.stdin is not None
        assert child.stdout is not None
        url = child.stdout.readline().strip()
        if not url:
            child.communicate()
            problem = [line.removeprefix("error: ") for line in _last_lines(stderr, 0)]
            raise RoboArcError("\n".join(problem) or "the host ended before it was ready")
        # As a SIGTERM, they let the dashboard give the terminal back, and wait for the host.
        for number in stop_signals() - {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, *SUSPENDING}:
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGTERM))
        try:
            yield url
        except BaseException:
            _end_child(child, stderr, child.stdin.close)
            raise
        _end_child(child, stderr, lambda: child.send_signal(signal.SIGINT))
        if child.returncode:  # It has said why.
            sys.exit(1)


def _end_child(child: subprocess.Popen[str], stderr: IO[str], ask: Callable[[], None]) -> None:
    # Its notices so far were on the screen. Its last words, or a crash, were not.
    since = os.fstat(stderr.fileno()).st_size if child.poll() is None else 0
    ask()
    try:
        child.wait(PATIENCE_S)
    except subprocess.TimeoutExpired:
        click.echo(f"Waiting for the host (process {child.pid}) to stop the robot…", err=True)
        child.wait()
    for line in _last_lines(stderr, since):
        click.echo(printable(line), err=True)
    if child.returncode < 0:
        click.echo(f"The host was killed by signal {-child.returncode}.", err=True)


def _last_lines(file: IO[str], since: int) -> list[str]:
    file.seek(since)
    return file.read().splitlines()[-LAST_LINES:]


async def stop_when_parent_ends(host: "Host", shutdown: "Shutdown") -> None:
    """The kernel closes our stdin however the parent dies, even by SIGKILL."""
    with suppress(OSError):
        while await trio.to_thread.run_sync(os.read, 0, 4096, abandon_on_cancel=True):
            pass
    host.arbiter.latch("the end of the parent process", "process")
    shutdown.begin()


async def stop_when_parent_is_suspended(host: "Host") -> None:
    """Watch the parent's state, since Textual keeps the signals that suspend it for itself."""
    parent, was_suspended = os.getppid(), False
    while True:
        if (suspended := _is_suspended(parent)) and not was_suspended:
            host.arbiter.latch("the suspension of the dashboard", "process")
        was_suspended = suspended
        await trio.sleep(WATCH_S)


def _is_suspended(pid: int) -> bool:
    with suppress(OSError):  # It has ended, or this is not Linux.
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"T")
    return False
