"""What keeps the stop-all latched, other than a person's wish."""

from collections.abc import Sequence
from typing import NamedTuple

from roboarc.contracts.announcements import Latched
from roboarc.contracts.senses import SenseView


class Hold(NamedTuple):
    by: str
    why: str
    interlock: str | None


def holds_of(causes: Sequence[Latched], view: SenseView) -> list[Hold]:
    """The interlocks that fail now, by their latest readings, and then what has passed."""
    failing = {each.id: each.breach.message for each in view.interlocks if each.breach}
    holds = [Hold(f"interlock {name!r}", why, name) for name, why in failing.items()]
    for cause in causes:
        if cause.reason and cause.interlock not in failing:
            passed = cause.interlock and view.ts > cause.ts
            why = f"it is clear now, and awaits a resume. It tripped on: {cause.reason}"
            holds.append(Hold(cause.by, why if passed else cause.reason, cause.interlock))
    return holds
