"""Checks incoming readings, and words the refusal of bad ones."""

import json
import math
import re
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import msgspec

from roboarc.contracts.decoding import Misfit, convert
from roboarc.contracts.floats import from_numpy, unwidened
from roboarc.contracts.senses import (
    FACE_AIM,
    MOMENTS,
    BodySense,
    SenseReport,
    reading_problem,
)
from roboarc.contracts.text import quote
from roboarc.errors import RoboArcError
from roboarc.senses.checks import Declared, no_such_sense
from roboarc.senses.tracking import MAX_WAITING, Readings

NAMED_IN_AN_ERROR = 5
"""An error describes this many bad readings, and counts the rest."""
QUIET_S = 60.0
"""The log is told of one sense's bad readings at most this often."""

NO_SENSE = ""
"""The key under which all the names that are not senses are refused together."""

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def parse_readings(content: bytes) -> dict[str, Any]:
    """Parse a posted JSON object. Raises `msgspec.DecodeError` or `RecursionError`.

    NaN is accepted, as Python writes it, so that it spoils only its own reading.
    """
    try:
        readings = json.loads(content.decode("utf-8-sig"), parse_int=_integer)
    except ValueError as error:
        raise msgspec.DecodeError(f"JSON is malformed: {error}") from None
    if not isinstance(readings, dict):
        raise msgspec.DecodeError("the readings must be a JSON object, by the name of the sense")
    return readings


def _integer(digits: str) -> float:
    return int(digits) if len(digits) < 100 else float(digits)  # `int` refuses very long ones.


def checked_reading(name: str, value: Any, senses: Declared) -> Any:
    """Return a reading as the board keeps it. Raises `RoboArcError` if it is bad."""
    sense = senses.get("face" if name in FACE_AIM else name)
    if hasattr(value, "tolist"):  # Robot code reports NumPy's numbers.
        value = from_numpy(value)
    if isinstance(value, float):
        value = unwidened(value)
    if sense and isinstance(value, str) and _HALF_A_CHARACTER.search(value):
        raise RoboArcError(f"The sense {name!r} cannot be {quote(value)}: it is not valid Unicode.")
    if isinstance(sense, BodySense):
        try:
            return getattr(convert({name: value}, SenseReport), name)
        except Misfit as misfit:
            problem = misfit.problem
            if name == "pat":
                advice = "give scratch or side_pat, and then level1 or level2"
                problem = f"cannot be {quote(value)}: {advice}."
            raise RoboArcError(f"The sense {name!r} {problem}") from None
    if sense is None or name in FACE_AIM:
        raise RoboArcError(no_such_sense(name, senses))
    if value is not None and (fault := reading_problem(sense, value)):
        raise RoboArcError(f"The sense {name!r} {fault}")
    return value


def sort_readings(
    readings: Readings, senses: Declared, full_kinds: Iterable[str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the good readings, and what is wrong with each of the others, by name.

    `full_kinds` has the kinds of moment for which the backlog has no room.
    """
    good, bad, unknown_names = {}, {}, []
    for name, value in readings.items():
        if name in senses or name in FACE_AIM:
            try:
                good[name] = checked_reading(name, value, senses)
            except RoboArcError as error:
                bad[name] = str(error)
        else:
            unknown_names.append(name)
    for kind in full_kinds:
        if [name for name in MOMENTS[kind] if good.pop(name, None) is not None]:
            bad[kind] = (
                f"{MAX_WAITING} readings of {kind!r} are waiting, and each takes a tick. Slow down."
            )
    if unknown_names:  # Finding a hint takes time, so only the first gets one.
        others = f" {len(unknown_names) - 1} more names are no senses." if unknown_names[1:] else ""
        bad[NO_SENSE] = no_such_sense(unknown_names[0], senses) + others
    return good, bad


class Refusals:
    """Words the refusal of bad readings, for their sender and for the log."""

    def __init__(self) -> None:
        self._notify: Callable[[str], None] | None = None
        self._untold: str | None = None
        self._told_at: dict[str, float] = {}

    def notify_with(self, notify: Callable[[str], None]) -> None:
        """Send later warnings to `notify`. Send it the latest earlier one now, if there is one."""
        self._notify = notify
        if self._untold:
            notify(self._untold)

    def error(self, bad: dict[str, str], senses: Declared, now: float) -> RoboArcError:
        """Return the error for the sender. Warn the log too, unless it was warned lately."""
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
