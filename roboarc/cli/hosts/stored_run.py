"""An ended run as its store has it, read with no host and no robot."""

import shlex
from itertools import islice
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from roboarc.cli.flags import options
from roboarc.contracts.api import Remaining, RunFilter
from roboarc.contracts.text import did_you_mean, quote
from roboarc.errors import CannotResubmit, UnknownRun
from roboarc.execution.remaining import Remainder, remainder_id
from roboarc.execution.resubmitting import check_has_remainder
from roboarc.robot.profile import Profile
from roboarc.store import offline, queries
from roboarc.store.lock import is_store_locked
from roboarc.store.recovery import read_progress
from roboarc.store.schema import RunRow

HINTED_RUNS = 100


class StoredRun:
    """Has the `submission` that started the run. Raises `RoboArcError` unless the run has ended."""

    def __init__(self, store: Path, run_id: str) -> None:
        row = _ended_row(store, run_id)
        with offline.reader(store) as db:
            self._progress = read_progress(db, row)
            self._taken_up_by = _taken_up_by(db, run_id)
        self._in_doubt = offline.is_in_doubt(store, run_id)
        self._result = row.result()
        self.submission = self._progress.submission

    def choose_profile(self, profile_id: str | None, config: Path | None) -> tuple[Profile, Any]:
        """Load the named profile, or else the one that the run had, and its settings."""
        return options.choose_profile(profile_id or self._result.profile_id, config)

    def plan(self, profile: Profile) -> Remaining:
        """Return what is left of the run. The profile says which steps are resumable."""
        check_has_remainder(self._result)
        remainder = Remainder(self._progress, self._result, profile, self._in_doubt)
        return remainder.plan(self._taken_up_by)


def _taken_up_by(db: Connection, run_id: str) -> str | None:
    while row := queries.run_by_id(db, run_id := remainder_id(run_id)):
        if not row.is_withdrawn:
            return run_id
    return None


def _ended_row(store: Path, run_id: str) -> RunRow:
    """Return a run's row. If its host has died, first give it the end that the next host would."""
    if (row := _row(store, run_id)).finished_at:
        return row
    if is_store_locked(store):
        raise CannotResubmit(f"{run_id} is {row.state}, on a running host. Leave out --store.")
    offline.recover_store(store)
    if (row := _row(store, run_id)).finished_at:
        return row
    raise CannotResubmit(
        f"{run_id} is paused in the queue, so its job would be done twice. Start a host with "
        f"`roboarc serve --profile {shlex.quote(row.profile_id)} {_flag(store)}`, and then give "
        f"it `roboarc continue {run_id}` or `roboarc cancel {run_id}`."
    )


def _row(store: Path, run_id: str) -> RunRow:
    with offline.reader(store) as db:
        if row := queries.run_by_id(db, run_id):
            return row
        newest = islice(queries.list_runs(db, RunFilter()), HINTED_RUNS)
        hint = did_you_mean(run_id, (each.run_id for each in newest))
    raise UnknownRun(
        f"{store} has no run {quote(run_id)}.{hint} `roboarc runs {_flag(store)}` lists them."
    )


def _flag(store: Path) -> str:
    return f"--store {shlex.quote(str(store))}"
