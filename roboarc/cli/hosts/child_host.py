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
    """Start `roboarc serve` with these flags, yield its URL, and end it after the block.

    If the block raises, the host's stdin is closed, which makes it do a stop-all. If the block ends
    well, this process exits with 1 unless the host confirmed every stop.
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
        # Turn other signals into SIGTERM, at which the dashboard restores the terminal and returns.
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
    """Call `ask` to end the child, wait for it, and print what it said as it ended."""
    # The dashboard has shown its notices so far, but not what follows, nor a crash.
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
    """Do a stop-all and shut down once stdin ends.

    The kernel closes it however the parent dies, even by SIGKILL.
    """
    with suppress(OSError):
        while await trio.to_thread.run_sync(os.read, 0, 4096, abandon_on_cancel=True):
            pass
    host.arbiter.latch("the end of the parent process", "process")
    shutdown.begin()


async def stop_when_parent_is_suspended(host: "Host") -> None:
    """Do a stop-all each time that the parent is suspended.

    This polls the parent's state, since Textual keeps the suspending signals for itself.
    """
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
