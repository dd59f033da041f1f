"""What tests of every part need: the command, waiting, the log, and optional programs."""

import ctypes.util
import importlib.util
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import trio
from click.testing import CliRunner

from roboarc.cli import main

ROOT = Path(__file__).parents[2]
ROBOARC = str(Path(sys.executable).with_name("roboarc"))


def free_port():
    """Return a free port below those that the system hands out, so that it stays free."""
    while True:
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", random.randrange(20_000, 30_000))) as it,
        ):
            return it.getsockname()[1]


def roboarc(*arguments, **options):
    """Run the installed command to its end."""
    command = [ROBOARC, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def roboarc_with(module, **constants):
    """Return a command like `roboarc`, in which a module has these constants."""
    change = f"import {module} as it; assert vars(it).keys() >= {set(constants)}"
    change += f"; vars(it).update({constants})"
    return sys.executable, "-c", f"{change}; from roboarc.cli import main; main()"


def call(*arguments):
    """Run the command in this process, which is quicker. The verb must not start a host."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def fill(pipe):
    """Write to a pipe until the next write would block."""
    os.set_blocking(pipe, False)
    with suppress(BlockingIOError):
        while True:
            os.write(pipe, bytes(4096))
    os.set_blocking(pipe, True)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition, patience_s=60):
    """Poll `condition`, and return its first true value."""
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {condition}"
        time.sleep(0.01)
    return value


async def eventually(condition, patience_s=60):
    """Poll `condition` from a Trio task, and return its first true value."""
    with trio.fail_after(patience_s):
        while not (value := condition()):
            await trio.sleep(0.01)
    return value


def read_all(source):
    """Return all the entries that a log or a stream has now. One read gives only one batch."""
    cursor, entries = source.cursor(), []
    while batch := cursor.read_nowait().entries:
        entries += batch
    return entries


def require_program(name):
    """Return the program's path. If it is missing, skip the test, or fail it in CI."""
    path = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if path is None:
        _missing(name)
    return path


def require_module(name):
    if importlib.util.find_spec(name) is None:
        _missing(name)


def require_file(path, how_to_get):
    if not path.exists():
        _missing(f"{path.name} ({how_to_get})")
    return path


def require_library(name):
    if ctypes.util.find_library(name) is None:
        _missing(f"lib{name}")


def require_reachy2_sdk():
    require_module("reachy2_sdk")
    require_library("GL")  # For the OpenCV that it imports.


def _missing(name):
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not installed, and CI may not skip")
    pytest.skip(f"{name} is not installed", allow_module_level=True)


@contextmanager
def frozen(process):
    """Keep a child process suspended for the whole block."""
    os.kill(process.pid, signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        os.kill(process.pid, signal.SIGCONT)
