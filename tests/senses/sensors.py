"""A schedule's sensors, and its own judgement of their readings, which shares no code with ours."""

from dataclasses import dataclass

from roboarc import Interlock, Sense
from tests.helpers.fake_robot import NEVER
from tests.senses.robots import ALL_WELL, CHARGED, DOOR_SHUT, SENSES

FLAT = {"field": "battery", "op": "within", "value": 10, "tolerance": 10}
OPEN = {"field": "door_open", "op": "is_true"}
TESTS = (
    DOOR_SHUT,
    CHARGED,
    {"all": [DOOR_SHUT, CHARGED]},
    {"any": [DOOR_SHUT, CHARGED]},
    {"not": {"any": [OPEN, FLAT]}},
    {"not": {"all": [OPEN, {"not": CHARGED}]}},
)
GUARDS = (
    *TESTS,
    DOOR_SHUT | {"for_ms": "500ms"},
    {"all": [{"not": OPEN | {"for_ms": 250}}, CHARGED | {"for_ms": "1s"}]},
)
CHANGES = (ALL_WELL, ALL_WELL, {"door_open": True}, {"battery": 20}, {"door_open": None})
JUST_PAST_S = 5e-7


def passes(test, value):
    if test.op == "within":
        return abs(value - test.value) <= test.tolerance
    return value > test.value if test.op == "gt" else value is (test.op == "is_true")


@dataclass
class Sensors:
    """They die after their last reading, unless readings never age."""

    senses: dict[str, Sense]
    interlocks: list[Interlock]
    first: dict
    later: list  # Of (seconds until it, values, whether someone then tries to resume).

    def breach(self, condition, readings, motion_number, began_at):
        """When `condition` first stopped holding under a motion; None if it did not at its call."""
        known = {}  # Of (value, when it is too old, when it came).

        def take(at, values):
            for name, value in values.items():
                last, _, since = known.get(name, (None, 0, -NEVER))
                expiry = at + (self.senses[name].max_age_ms or NEVER) / 1000
                known[name] = value, expiry, since if last == value else at

        def holds_until(test, wanted=True):
            if test.opposite:
                return holds_until(test.opposite, not wanted)
            if test.all or test.any:
                parts = (holds_until(each, wanted) for each in test.all or test.any)
                return (min if bool(test.all) == wanted else max)(parts)
            value, expiry, since = known.get(test.field, (None, 0, 0))
            if value is None or not (passes(test, value) == wanted or test.for_ms):
                return -NEVER
            excused = NEVER if passes(test, value) == wanted else since + test.for_ms / 1000
            return min(expiry, excused) + JUST_PAST_S

        for at, begun, values in readings:
            if begun <= motion_number:
                take(at, values)
        if holds_until(condition) < began_at:
            return None
        for at, begun, values in readings:
            if begun > motion_number and at <= holds_until(condition):
                take(at, values)
                if holds_until(condition) < at:
                    return at
        return holds_until(condition)

    def verdicts(self, condition, readings, time, slack_s):
        """Each answer that `condition` had within `slack_s` of `time`. None is unknown."""
        known, answers = {}, set()

        def rank(test, now):  # False, unknown and true, in that order.
            if test.opposite:
                return 2 - rank(test.opposite, now)
            if test.all or test.any:
                return (min if test.all else max)(rank(it, now) for it in test.all or test.any)
            value, expiry = known.get(test.field, (None, 0))
            if value is None or now > expiry:
                return 1
            return 2 * passes(test, value)

        def look():
            answers.update((False, None, True)[rank(condition, time + by)] for by in slack)

        slack = (-slack_s, slack_s)
        for at, _, values in readings:
            if at > time + slack_s:
                break
            if at >= time - slack_s:
                look()
            for name, value in values.items():
                known[name] = value, at + (self.senses[name].max_age_ms or NEVER) / 1000
        look()
        return answers


def draw_sensors(random, seconds):
    ages_ms = (None, None, 4000, 2000, 500)
    return Sensors(
        senses={name: Sense(it.spec, random.choice(ages_ms)) for name, it in SENSES.items()},
        interlocks=[Interlock("site", random.choice(GUARDS))] if random.randrange(6) == 5 else [],
        first=random.choice([*[ALL_WELL] * 8, *CHANGES]),
        later=[
            (seconds(), random.choice(CHANGES), random.choice([False, True]))
            for _ in range(random.randint(0, 4))
        ],
    )
