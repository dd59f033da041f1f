"""Which store a host has, if any."""

import os
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct

DEFAULT_KEEP_DAYS = 90


class StoreOptions(Struct, frozen=True, kw_only=True):
    path: Path | None = None  # Without one: the robot's default store, if the profile names it.
    keep_days: int | None = None  # Without one: what the store was last told.
    url: str | None = None  # Where this host listens, to tell a second one.
    takes_queue: bool = True  # False leaves an earlier host's queue as it is, for a later one.


def default_store(profile_id: str, robot: str) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    if not state.is_absolute():
        state = Path.home() / ".local/state"
    name = quote(robot, safe="")
    if len(name) > 100:
        name = sha256(name.encode()).hexdigest()
    return state / "roboarc" / "stores" / f"{quote(profile_id, safe='')}-{name}.db"
