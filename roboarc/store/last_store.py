"""Checks the store that a robot last had, so that having another hides nothing that it left."""

import os
import shlex
from collections.abc import Iterable, Set
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from roboarc.contracts.events import format_time
from roboarc.contracts.status import Quarantine
from roboarc.errors import StoreError
from roboarc.store import offline
from roboarc.store.schema import Standing, read_standing


def is_settled(standing: Standing) -> bool:
    """Whether it holds nothing that would keep the next host from moving the robot."""
    return not (standing.in_use or standing.latches or standing.quarantines or standing.standstill)


def check_last_stores(store: Path, default: Path, unsettled: Set[Path]) -> list[Path]:
    """Raise `StoreError` if another store of this robot is not settled.

    `unsettled` are those that may, by the machine's notes. Returns the ones that cannot be read.
    """
    store, link = store.resolve(), _link(default)
    if os.path.isfile(link) and (last := link.resolve()) != store:  # noqa: PTH113 - It never raises.
        _refuse_unless_settled(last, _standing_of(last))
    lost = []
    for last in sorted(unsettled):
        try:
            standing = _standing_of(last)
        except StoreError:
            lost.append(last)
        else:
            if last != store:
                _refuse_unless_settled(last, standing)
    return lost


def link_as_last(store: Path, default: Path) -> None:
    """Leave a link beside the default store. It lasts where the machine's notes may not."""
    with suppress(OSError):  # A service's user may have no home.
        _link(default).unlink(missing_ok=True)
        _link(default).symlink_to(store.resolve())


def assume_the_worst(standing: Standing, resources: Iterable[str], now: float) -> Standing:
    """Stand in for a store that cannot be read: a crash, with every resource in quarantine."""
    why = "The last host may have left it moving, and its store cannot be read."
    cause = Quarantine("", "", "", "host_crashed", why, format_time(now))
    quarantines = {name: [cause] for name in resources} | standing.quarantines
    return replace(standing, in_use=True, quarantines=quarantines)


def _link(default: Path) -> Path:
    return Path(f"{default}.last")


def _standing_of(store: Path) -> Standing:
    with offline.reader(store) as db:
        return read_standing(db)


def _refuse_unless_settled(store: Path, standing: Standing) -> None:
    if not is_settled(standing):
        flag = f"--store {shlex.quote(str(store))}"
        raise StoreError(
            "This robot's last host left it stopped or in quarantine, in another store. Go on"
            f" with {flag}, or look at the robot and give that flag to `release` and `resume`."
        )
