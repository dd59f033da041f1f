"""Tells how old a file's contents are without the date, which may be wrong by years."""

from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import trio

DAY_S = 86_400


class Reading(NamedTuple):
    """What an `AgeClock` showed, and when. It is saved, for the next one to go on from."""

    age: float = 0
    boot: str = ""
    awake: float = 0  # The seconds for which the computer had been awake in that boot.


class AgeClock:
    """Counts only the seconds that have surely passed, so it may be slow but is never fast.

    It counts the time since the `last` reading only if the computer has not booted since.
    """

    def __init__(self, last: Reading) -> None:
        self._boot = _boot_id()
        between = monotonic() - last.awake if self._boot and self._boot == last.boot else 0
        self._zero = trio.current_time() - last.age - max(between, 0)

    @property
    def age(self) -> float:
        return trio.current_time() - self._zero

    def read(self) -> Reading:
        return Reading(self.age, self._boot, monotonic())


def _boot_id() -> str:
    with suppress(OSError):  # Only Linux has it.
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""


def deletion_notice(where: Path, keep_days: int, what: str) -> str:
    return f"deleted from {where}, as more than {counted(keep_days, 'day')} old: {what}"


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
