"""A `roboarc serve` that lives exactly as long as this process does."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import click

from roboarc.contracts.text import printable
from roboarc.errors import RoboArcError

LAST_LINES = 20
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
            problem = [line.removeprefix("error: ") for line in _lines(stderr, 0)]
            raise RoboArcError("\n".join(problem) or "the host ended before it was ready")
        try:
            yield url
        except BaseException:
            _end(child, stderr, child.stdin.close)
            raise
        _end(child, stderr, lambda: child.send_signal(signal.SIGINT))
        if child.returncode:  # It has said why.
            sys.exit(1)


def _end(child: subprocess.Popen[str], stderr: IO[str], ask: Callable[[], None]) -> None:
    # Its notices so far were on the screen. Its last words, or a crash, were not.
    since = os.fstat(stderr.fileno()).st_size if child.poll() is None else 0
    ask()
    try:
        child.wait(PATIENCE_S)
    except subprocess.TimeoutExpired:
        click.echo(f"Waiting for the host (process {child.pid}) to stop the robot…", err=True)
        child.wait()
    for line in _lines(stderr, since):
        click.echo(printable(line), err=True)
    if child.returncode < 0:
        click.echo(f"The host was killed by signal {-child.returncode}.", err=True)


def _lines(file: IO[str], since: int) -> list[str]:
    file.seek(since)
    return file.read().splitlines()[-LAST_LINES:]
