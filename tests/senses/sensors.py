"""A schedule's sensors, and its own judgement of their readings, which shares no code with ours."""

from dataclasses import dataclass

from roboarc import Interlock, Sense
from tests.helpers.fake_robot import NEVER
from tests.senses.robots import ALL_WELL, CHARGED, DOOR_SHUT, SENSES

GUARDS = (DOOR_SHUT, CHARGED, {"all": [DOOR_SHUT, CHARGED]}, {"any": [DOOR_SHUT, CHARGED]})
CHANGES = (ALL_WELL, ALL_WELL, {"door_open": True}, {"battery": 20}, {"door_open": None})
JUST_PAST_S = 5e-7


@dataclass
class Sensors:
    """They die after their last reading, unless readings never age."""

    senses: dict[str, Sense]
    interlocks: list[Interlock]
    first: dict
    later: list  # Of (seconds until it, values, whether someone then tries to resume).

    def breach(self, condition, readings, motion_number, began_at):
        """When `condition` first stopped holding under a motion; None if it did not at its call."""
        known = {}  # Of (value, when it is too old).

        def take(at, values):
            for name, value in values.items():
                known[name] = value, at + (self.senses[name].max_age_ms or NEVER) / 1000

        def holds_until(test):
            if test.all or test.any:
                return (min if test.all else max)(map(holds_until, test.all or test.any))
            value, expiry = known.get(test.field, (None, 0))
            passes = value is False if test.op == "is_false" else (value or 0) > test.value
            return expiry + JUST_PAST_S if passes else -NEVER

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
            if test.all or test.any:
                return (min if test.all else max)(rank(it, now) for it in test.all or test.any)
            value, expiry = known.get(test.field, (None, 0))
            if value is None or now > expiry:
                return 1
            return 2 * (value is False if test.op == "is_false" else value > test.value)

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
