"""Locks and the state folder, on which hosts of different releases must agree."""

import subprocess
import sys
from pathlib import Path

import pytest

from roboarc.support.files import is_locked, state_home, take_lock

FLOCK = "fcntl.flock(file, fcntl.LOCK_EX)"
LOCKF = "os.lockf(file.fileno(), os.F_TLOCK, 0)"


@pytest.mark.parametrize(("locking", "posix"), [(FLOCK, False), (LOCKF, True)])
def test_the_lock_of_another_process_is_seen_until_that_process_dies(tmp_path, locking, posix):
    path = tmp_path / "lock"
    program = f"import fcntl, os; file = open({str(path)!r}, 'ab'); {locking}; print(); input()"
    command = [sys.executable, "-u", "-c", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with path.open("ab") as file:
            assert is_locked(file.fileno(), posix=posix)
            assert not take_lock(file.fileno(), posix=posix)
            other.kill()
            assert take_lock(file.fileno(), patience_s=60, posix=posix)
    with path.open("rb") as file:
        assert not is_locked(file.fileno(), posix=posix)


@pytest.mark.parametrize(
    ("given", "allow_relative", "expected"),
    [
        ("/state", False, "/state"),
        ("state", False, "/home/ada/.local/state"),
        ("state", True, "state"),
        ("", True, "/home/ada/.local/state"),
    ],
)
def test_the_state_folder(monkeypatch, given, allow_relative, expected):
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.setenv("XDG_STATE_HOME", given)
    assert state_home(allow_relative=allow_relative) == Path(expected)
