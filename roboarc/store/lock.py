"""The locks that allow one host to a store, and one host to a robot on this machine.

A store's lock file lies beside it. A robot's lock files are in folders that all users share, so
they work whatever a host's user, home or state folder. In those the host also notes where its store
is, for the host that comes next.

It reads this environment variable:

- `ROBOARC_MACHINE_DIR`: An existing folder for the robots' lock files, in place of `/var/tmp` and
  `/dev/shm`. Only hosts that use the same folder know of each other.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from roboarc.contracts.text import printable
from roboarc.errors import StoreError, StoreInUse
from roboarc.store.options import RobotName
from roboarc.support.files import is_locked, take_lock

# How long to wait for a lock: a reader may be testing it, or its holder may yet write its name.
PATIENCE_S = 0.2

# The first outlives a reboot. The second is also seen by a service that has `PrivateTmp`.
SHARED_FOLDERS = ("/var/tmp", "/dev/shm")
FOLDER_VARIABLE = "ROBOARC_MACHINE_DIR"
MAX_BYTES = 2**16
MODE = 0o666 | stat.S_ISVTX  # systemd-tmpfiles never deletes a sticky file for its age.
UNNAMED = (
    "If these are two robots, give the profile a `robot_name`. If it is a simulator, say"
    " `simulated=True`."
)


@contextmanager
def locked_store(store: Path, holder: str) -> Iterator[None]:
    """Lock a store for the block, or raise `StoreInUse`.

    `holder` describes this process to any other that is refused.
    """
    path = _lock_file(store)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise StoreError(f"{store}: cannot keep a store there: {error.strerror}") from None
    try:
        if not take_lock(fd, patience_s=PATIENCE_S):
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
    """Lock a host's store, and its robot's default store too.

    The second lock is for containers, which may share no folder but that of the default store.
    """
    holder = _describe_host(os.getpid(), url)
    with locked_store(store, holder), ExitStack() as stack:
        if robots_store and _lock_file(robots_store) != _lock_file(store):
            try:
                stack.enter_context(locked_store(robots_store, holder))
            except StoreInUse:
                raise
            except StoreError:
                pass  # A service's user may have no home, and then no such host can start.
        yield


def _describe_host(pid: int, url: str | None) -> str:
    if url is None:
        return f"process {pid}. One robot has one host, so wait for that one to end."
    return f"the host at {url} (process {pid}). To use that host, add --connect {url}"


def is_store_locked(store: Path) -> bool:
    with suppress(OSError), _lock_file(store).open("rb") as file:
        return is_locked(file.fileno())
    return False


def _lock_file(store: Path) -> Path:
    # Not the database itself: closing any descriptor of that would drop SQLite's locks on it.
    return Path(f"{os.path.realpath(store)}.lock")


class HostNote(Struct, frozen=True, kw_only=True):
    """What a robot's lock file says of its latest host. Every release on a machine reads it."""

    pid: int = 0
    url: str | None = None
    store: bytes = b""  # A path, which need not be UTF-8.
    settled: bool = True  # Whether that host ended, and left nothing that keeps the robot still.
    serial: int = 0  # With which it opened that store. See `parts.py`.


class RobotLock:
    """A robot's lock files, locked by this process.

    `unsettled_stores` are the stores in which an earlier host may have left the robot stopped, in
    quarantine or moving.
    """

    def __init__(self, files: dict[Path, int], url: str | None) -> None:
        self._files = files
        self._own = HostNote(pid=os.getpid(), url=url)
        found = {path: _read_note(fd) for path, fd in files.items()}
        self.unsettled_stores = {
            Path(os.fsdecode(note.store)) for note in found.values() if not note.settled
        }
        for path, note in found.items():
            self._write(path, replace(note, pid=self._own.pid, url=url))

    def note_opening(self, store: Path, serial: int) -> None:
        """Tell the next host which store this one has. Raise `StoreError` if the write fails."""
        self._note(replace(self._own, store=bytes(store.resolve()), serial=serial, settled=False))

    def note_settled(self) -> None:
        """Tell the next host that this one leaves nothing. Raise `StoreError` if that fails."""
        self._note(replace(self._own, settled=True))

    def _note(self, note: HostNote) -> None:
        self._own = note
        for path in self._files:
            self._write(path, note)

    def _write(self, path: Path, note: HostNote) -> None:
        fd, text = self._files[path], msgspec.json.encode(note)
        try:
            os.pwrite(fd, text, 0)
            os.ftruncate(fd, len(text))
            os.fsync(fd)
        except OSError as error:
            raise _unusable(path, error.strerror) from None


@contextmanager
def locked_robot(robot: RobotName, url: str | None) -> Iterator[RobotLock]:
    """Lock a robot for the block. If another host has it, raise `StoreInUse` and say which."""
    with ExitStack() as stack:
        files = {}
        for folder in _folders():
            if (fd := _open_shared(path := folder / f"roboarc-{robot.stem}.host")) is None:
                continue
            stack.callback(os.close, fd)
            if not take_lock(fd, patience_s=PATIENCE_S):
                raise StoreInUse(_refusal(robot, _read_note(fd)))
            files[path] = fd
        if not files:
            raise _unusable(" or ".join(map(str, _folders())), "it is missing or read-only")
        yield RobotLock(files, url)


def live_hosts() -> dict[str, HostNote]:
    """Return the note of each host that has a robot locked on this machine, by robot."""
    return {robot: _read_note(fd) for robot, fd in _robot_files() if is_locked(fd)}


def noted_serial(store: Path) -> int:
    """Return the serial with which a robot's latest host opened this store, or 0 if none did."""
    notes, path = (_read_note(fd) for _, fd in _robot_files()), os.fsencode(os.path.realpath(store))
    return max((note.serial for note in notes if note.store == path), default=0)


def _robot_files() -> Iterator[tuple[str, int]]:
    """Yield each robot's name with a lock file of it, which is open until the next is yielded."""
    for path in (each for folder in _folders() for each in sorted(folder.glob("roboarc-*.host"))):
        with suppress(OSError), ExitStack() as stack:
            fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            stack.callback(os.close, fd)
            yield path.stem.removeprefix("roboarc-"), fd


def _folders() -> list[Path]:
    own = os.environ.get(FOLDER_VARIABLE)
    return [Path(own)] if own else [Path(each) for each in SHARED_FOLDERS]


def _open_shared(path: Path) -> int | None:
    """Open a lock file, or make one for all users.

    Return None if its folder is missing or read-only.
    """
    try:
        try:
            fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
            os.fchmod(fd, MODE)
        except FileExistsError:  # With O_CREAT, Linux may refuse another user's file here.
            fd = os.open(path, os.O_RDWR | os.O_NOFOLLOW)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EROFS):
            return None
        raise _unusable(path, error.strerror) from None
    found = os.fstat(fd)
    if not stat.S_ISREG(found.st_mode) or found.st_nlink > 1:  # Anyone may have put it there.
        os.close(fd)
        raise _unusable(path, "it is not a plain file")
    return fd


def _read_note(fd: int) -> HostNote:
    """Read a lock file's note. A damaged one counts as unsettled, with a store that is gone."""
    with suppress(OSError, msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(os.pread(fd, MAX_BYTES, 0) or b"{}", type=HostNote)
    return HostNote(settled=False)


def _refusal(robot: RobotName, first: HostNote) -> str:
    holder = _describe_host(first.pid, first.url) if first.pid else "another process."
    refusal = printable(f"the robot {robot.stem} is in use by {holder}")
    return refusal if robot.name else f"{refusal}\n{UNNAMED}"


def _unusable(where: object, cause: str | None) -> StoreError:
    return StoreError(
        f"{where}: cannot claim the robot there, to keep a second host from it: {cause}. Mend that,"
        f" or set {FOLDER_VARIABLE} to one folder for every host on this machine."
    )
