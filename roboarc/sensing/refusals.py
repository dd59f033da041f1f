"""Sorts a report into its good readings and its bad ones, and tells the log of the bad."""

import math
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from roboarc.contracts.senses import FACE_AIM, MOMENTS
from roboarc.errors import RoboArcError
from roboarc.sensing.backlog import MAX_WAITING, Readings
from roboarc.sensing.checks import Declared, checked_reading, no_such_sense

NAMED_IN_AN_ERROR = 5
QUIET_S = 60.0
"""The log is told of one sense's bad readings at most this often."""

NO_SENSE = ""
"""Stands for all the names that are not those of a sense."""


def sort_out(
    readings: Readings, senses: Declared, full_kinds: Iterable[str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The readings that can be taken, and by name what is wrong with the others."""
    good, bad, strangers = {}, {}, []
    for name, value in readings.items():
        if name in senses or name in FACE_AIM:
            try:
                good[name] = checked_reading(name, value, senses)
            except RoboArcError as error:
                bad[name] = str(error)
        else:
            strangers.append(name)
    for kind in full_kinds:
        if [name for name in MOMENTS[kind] if good.pop(name, None) is not None]:
            bad[kind] = (
                f"{MAX_WAITING} readings of {kind!r} are waiting, and each takes a tick. Slow down."
            )
    if strangers:  # Finding a hint takes time, so only the first gets one.
        others = f" {len(strangers) - 1} more names are no senses." if strangers[1:] else ""
        bad[NO_SENSE] = no_such_sense(strangers[0], senses) + others
    return good, bad


class Refusals:
    """Words the refusal of bad readings, for their sender and for the log."""

    def __init__(self) -> None:
        self._notify: Callable[[str], None] | None = None
        self._untold: str | None = None
        self._told_at: dict[str, float] = {}

    def tell_to(self, notify: Callable[[str], None]) -> None:
        """Give `notify` each later notice, and the last of those that came before."""
        self._notify = notify
        if self._untold:
            notify(self._untold)

    def error(self, bad: dict[str, str], senses: Declared, now: float) -> RoboArcError:
        """The error for whoever reported these. The log gets those that it has not had lately."""
        news = {
            name: why
            for name, why in bad.items()
            if now - self._told_at.get(name, -math.inf) >= QUIET_S
        }
        if news:
            self._told_at |= dict.fromkeys(news, now)
            notice = f"warning: a reading was refused. {_message(news, senses)}"
            if self._notify:
                self._notify(notice)
            else:
                self._untold = notice
        return RoboArcError(_message(bad, senses))


def _message(bad: dict[str, str], senses: Declared) -> str:
    sentences = list(islice(bad.values(), NAMED_IN_AN_ERROR))
    if len(bad) > NAMED_IN_AN_ERROR:
        sentences.append(f"{len(bad) - NAMED_IN_AN_ERROR} more are bad.")
    if not senses.keys().isdisjoint(bad):
        sentences.append("A sense with a bad reading is unknown until it has a good one.")
    return " ".join([*sentences, "Any other readings were taken."])
