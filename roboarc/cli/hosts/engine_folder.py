"""The engine's state folder, which holds its lock, its address, state.json and the user's rules.

reachy-mini-cli uses the same folder.

It reads this environment variable:

- `REACHY_STATE_DIR`: The folder below which the engine keeps its state and its rules. Without it,
  that is `$XDG_STATE_HOME/reachy`, or else `~/.local/state/reachy`.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from roboarc.errors import RoboArcError
from roboarc.support.files import is_locked, state_home, take_lock

LIVE_S = 2.0
"""reachy-mini-cli's engine counts as live while its state.json is at most this old."""


class _Heartbeat(msgspec.Struct):
    updated: float


class Address(msgspec.Struct, frozen=True):
    """Where a running engine listens, as engine.json says."""

    url: str
    pid: int


def state_folder() -> Path:
    if own := os.environ.get("REACHY_STATE_DIR"):
        return Path(own) / "behavior"
    return state_home(allow_relative=True) / "reachy/behavior"


def state_path() -> Path:
    return state_folder() / "state.json"


def rules_path() -> Path:
    return state_folder() / "rules.toml"


def _address_path() -> Path:
    return state_folder() / "engine.json"


def _lock_path() -> Path:
    return state_folder() / "engine.lock"


def other_engine() -> str | None:
    """Return a message for the user if reachy-mini-cli's engine is running on the folder.

    That engine takes no lock, so this goes by how fresh its state.json is.
    """
    try:
        updated = msgspec.json.decode(state_path().read_bytes(), type=_Heartbeat).updated
        age = time.time() - state_path().stat().st_mtime
    except (OSError, msgspec.DecodeError):
        return None
    # It stamps with the time since boot, where we stamp with Unix time.
    if max(age, abs(time.monotonic() - updated)) > LIVE_S:
        return None
    return (
        f"reachy-mini-cli's engine is running on {state_folder()}, and RoboArc cannot steer it. "
        "Stop it with `reachy-mini-cli behavior engine stop`, or with Ctrl-C where it runs."
    )


@contextmanager
def locked_folder() -> Iterator[None]:
    """Lock the folder for the block. Raise `RoboArcError` if another engine is running on it."""
    if problem := other_engine():
        raise RoboArcError(problem)
    with ExitStack() as stack:
        try:
            state_folder().mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context(_lock_path().open("ab"))
            is_ours = take_lock(lock.fileno(), posix=True)
        except OSError as error:
            raise RoboArcError(
                f"{state_folder()}: cannot use this state folder: {error.strerror}. "
                "Set REACHY_STATE_DIR to another."
            ) from None
        if not is_ours:
            other = f" (pid {address.pid})" if (address := engine_address()) else ""
            raise RoboArcError(
                f"an engine{other} is already running on {state_folder()}. "
                "Stop it, or set REACHY_STATE_DIR to another folder."
            )
        _address_path().unlink(missing_ok=True)
        try:
            yield
        finally:
            _address_path().unlink(missing_ok=True)


def write_address(url: str) -> None:
    """Write this engine's address, by which the other verbs find it."""
    draft = state_folder() / ".engine.json.new"
    try:
        draft.write_bytes(msgspec.json.encode(Address(url, os.getpid())))
        draft.replace(_address_path())
    except OSError as error:
        raise RoboArcError(f"{_address_path()}: cannot write it: {error.strerror}") from None


def engine_address() -> Address | None:
    """Return the address of the running engine, or None.

    The address counts only while the folder is locked: a dead engine's port may have been reused.
    """
    with suppress(OSError, msgspec.DecodeError):
        address = msgspec.json.decode(_address_path().read_bytes(), type=Address)
        with _lock_path().open("rb") as lock:
            if is_locked(lock.fileno(), posix=True):
                return address
    return None


def engine_url() -> str | None:
    return address.url if (address := engine_address()) else None
