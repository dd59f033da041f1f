"""Reads users' files, checks where they want output, locks files, and finds the state folder.

It reads this environment variable:

- `XDG_STATE_HOME`: The folder below which a robot's default store is kept. Without it, that is
  `~/.local/state`.
"""

import fcntl
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from roboarc.contracts.text import clip, slip_at
from roboarc.errors import RoboArcError

MAX_FILE_BYTES = 4 * 2**20
"""The largest JSON file, and the most that a workflow may take once its aliases and calls are
expanded."""
MAX_TOML_BYTES = 2**20
"""The largest TOML file."""
MAX_KEY_DOTS = 24
"""The most dots in one key of a TOML file."""
YAML_SUFFIXES = (".yaml", ".yml")
LOCK_RETRY_S = 0.02

# The time and memory that tomllib takes grow with the square of a dotted key's length.
_KEY_PART = r"""\.[ \t]*+(?:[A-Za-z0-9_-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = f"(?:{_KEY_PART}){{{MAX_KEY_DOTS + 1}}}"


def read_start(path: str | PathLike[str], size: int) -> bytes:
    """Read up to `size` bytes of a file. Raise `RoboArcError` if it cannot be read."""
    try:
        with Path(path).open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise RoboArcError(f"{path}: cannot read it: {error.strerror}") from None


def read_text(path: str | PathLike[str], limit: int = MAX_FILE_BYTES) -> str:
    """Read a UTF-8 file of at most `limit` bytes. Raise `RoboArcError` with what is wrong."""
    content = read_start(path, limit + 1)
    if len(content) > limit:
        raise RoboArcError(f"{path}: the file is larger than the limit of {limit:,} bytes")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RoboArcError(
            f"{path}: byte {error.start} is not UTF-8 text. Save the file with the UTF-8 encoding."
        ) from None


def read_toml(path: str | PathLike[str], limit: int = MAX_TOML_BYTES) -> dict[str, Any]:
    """Read a TOML file of at most `limit` bytes. Raise `RoboArcError` with what is wrong."""
    import tomllib  # Most commands read no TOML, and start faster without it.

    text = read_text(path, limit)
    if key := re.search(_LONG_KEY, text):
        line = text.count("\n", 0, key.start()) + 1
        raise RoboArcError(f"{path}:{line}: a key has more than the limit of {MAX_KEY_DOTS} dots")
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise RoboArcError(f"{path}: not valid TOML: {_explain(str(error), text)}") from None
    except RecursionError:
        raise RoboArcError(f"{path}: the TOML is nested too deeply") from None


def _explain(complaint: str, text: str) -> str:
    """Turn tomllib's complaint into advice, where the mistake is a common one."""
    if not (at := re.search(r" \(at line (\d+), column (\d+)\)$", complaint)):
        return clip(complaint, 200)
    advice = slip_at(text.split("\n")[int(at[1]) - 1], int(at[2]))
    return (advice or clip(complaint[: at.start()], 200)) + at[0]


def is_yaml(path: str | PathLike[str]) -> bool:
    return Path(path).suffix.lower() in YAML_SUFFIXES


def workflows_in(folder: Path) -> list[Path]:
    """Return a folder's JSON and YAML files by name, without hidden ones and editors' schemas."""
    visible = (path for path in folder.glob("[!.]*") if not path.name.endswith(".schema.json"))
    return sorted(path for path in visible if path.suffix.lower() in (".json", *YAML_SUFFIXES))


def refuse_overwriting(output: Path, sources: Sequence[Path | None]) -> None:
    """Refuse an output file that is one of the run's own `sources`."""
    for source in sources:
        if source is not None and _is_same_file(output, source):
            raise RoboArcError(
                f"{output}: writing there would overwrite {source}, which this run uses"
            )


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:  # A store may have yet to be made.
        return os.path.realpath(one) == os.path.realpath(other)


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written. Leave it as it was."""
    with writing_to(path):
        existed = path.exists()
        path.open("ab").close()
        if not existed:
            path.resolve().unlink()


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn the block's `OSError` into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise RoboArcError(f"{path}: cannot write there: {error.strerror or error}") from None


def take_lock(fd: int, *, patience_s: float = 0, posix: bool = False) -> bool:
    """Lock an open file. Return False if someone else still has it locked after `patience_s`.

    The lock ends when the file is closed, and so with the process, however that dies. It is an
    `flock`, or with `posix` a `lockf`. The two kinds do not see each other, so a file must keep its
    kind in every release.
    """
    deadline = time.monotonic() + patience_s
    while True:
        try:
            (fcntl.lockf if posix else fcntl.flock)(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):  # `lockf` may refuse with either.
            if time.monotonic() >= deadline:
                return False
            time.sleep(LOCK_RETRY_S)
        else:
            return True


def is_locked(fd: int, *, posix: bool = False) -> bool:
    """Return whether someone else has an open file locked.

    Close the file soon: `flock` can only be tested by taking a shared lock, which `take_lock` must
    wait out.
    """
    try:
        if posix:
            os.lockf(fd, os.F_TEST, 0)
        else:
            fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError | PermissionError)
    return False


def state_home(*, allow_relative: bool = False) -> Path:
    """Return the user's folder for state: `$XDG_STATE_HOME`, or else `~/.local/state`.

    The XDG standard says to ignore a relative path in that variable.
    """
    given = os.environ.get("XDG_STATE_HOME")
    if given and (allow_relative or Path(given).is_absolute()):
        return Path(given)
    return Path.home() / ".local/state"
