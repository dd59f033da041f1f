"""Which store a robot last had, so that naming another hides nothing that it must answer for."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from roboarc.errors import StoreError
from roboarc.store import offline
from roboarc.store.database import read_standing


def succeed_the_last(store: Path, robots_store: Path) -> None:
    """For whoever holds the robot's lock. A link beside its default store leads to the last."""
    link, store = Path(f"{robots_store}.last"), store.resolve()
    if os.path.isfile(link) and (last := link.resolve()) != store:  # noqa: PTH113 - It never raises.
        with offline.reader(last) as db:
            standing = read_standing(db)
        if standing.in_use or standing.latches or standing.quarantines:
            flag = f"--store {shlex.quote(str(last))}"
            raise StoreError(
                "This robot's last host left it stopped or in quarantine, in another store. Go on"
                f" with {flag}, or look at the robot and give that flag to `release` and `resume`."
            )
    with suppress(OSError):  # A service's user may have no home.
        link.unlink(missing_ok=True)
        link.symlink_to(store)
