"""One host to a store. The kernel ends the lock with the process, however that dies.

It is on a file of its own: closing any descriptor of the database would drop SQLite's locks on it.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from roboarc.contracts.text import printable
from roboarc.errors import StoreError, StoreInUse

PATIENCE_S = 0.2  # For a reader's glance to end, or a rival to say who it is.


@contextmanager
def locked(store: Path, holder: str) -> Iterator[None]:
    """`holder` is what whoever comes second is told."""
    path = _lock_file(store)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise StoreError(f"{store}: cannot keep a store there: {error.strerror}") from None
    try:
        if not take_lock(fd):
            first = printable(os.pread(fd, 1000, 0).decode(errors="replace"))
            raise StoreInUse(f"{store} is in use by {first or 'another process'}")
        with suppress(OSError):  # The lock holds on a full disk too.
            os.ftruncate(fd, 0)
            os.write(fd, holder.encode(errors="replace"))
        yield
    finally:
        os.close(fd)


@contextmanager
def locked_for_host(store: Path, robots_store: Path | None, url: str | None) -> Iterator[None]:
    """Lock a host's store, and its robot's default one: containers may share only that folder."""
    holder = describe_host(os.getpid(), url)
    with locked(store, holder), ExitStack() as stack:
        if robots_store and _lock_file(robots_store) != _lock_file(store):
            try:
                stack.enter_context(locked(robots_store, holder))
            except StoreInUse:
                raise
            except StoreError:
                pass  # A service's user may have no home, and then no such host can start.
        yield


def describe_host(pid: int, url: str | None) -> str:
    if url is None:
        return f"process {pid}. One robot has one host, so wait for that one to end."
    return f"the host at {url} (process {pid}). To use that host, add --connect {url}"


def is_locked(store: Path) -> bool:
    try:
        with _lock_file(store).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _lock_file(store: Path) -> Path:
    return Path(f"{os.path.realpath(store)}.lock")


def take_lock(fd: int) -> bool:
    """Lock an open file. False if another process has it."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.02)
    return False
