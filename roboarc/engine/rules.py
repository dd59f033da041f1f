"""A test of one sense: the `when` of a rule, and what `sense.wait` waits for."""

import sys
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, cast

import msgspec
from msgspec import Meta, Struct, field

from roboarc.contracts.base import Id, Priority, Scalar
from roboarc.contracts.conditions import OPS, Condition, Op
from roboarc.contracts.senses import BODY_SENSES, BodySense, Sense
from roboarc.contracts.text import did_you_mean
from roboarc.contracts.workflow import Workflow
from roboarc.engine.targets import Params
from roboarc.senses.checks import Declared, faults_of, why_unusable
from roboarc.senses.verdicts import is_present, passes


class When(msgspec.Struct, frozen=True):
    """As the user wrote it, so that each mistake can be told by its key."""

    field: str
    op: str
    value: bool | float | str | None = None

    def problems(self, senses: Declared) -> dict[str, str]:
        """What is wrong with it, by key."""
        if why := why_unusable(self.field, senses):
            return {"field": why}
        if self.op not in OPS:
            hint = did_you_mean(self.op, OPS) or f" Use one of: {', '.join(OPS)}."
            return {"op": f"There is no op {self.op!r}.{hint}"}
        if self.op in ("is_true", "is_false"):
            return {} if self.value is None else {"value": f"{self.op} takes no value."}
        if self.value is None:
            return {"value": f"{self.op} needs a value."}
        return faults_of(self.test(), senses)

    def test(self) -> Condition:
        return Condition(field=self.field, op=cast(Op, self.op), value=self.value)


class TickTest:
    """A test over the engine's ticks. `absent_for` counts from the first, at the earliest."""

    def __init__(self, test: Condition, sense: Sense, *, moves: bool = False) -> None:
        """For a rule that `moves` the robot, a declared sense that is unknown is not absent."""
        self._needs_reading = moves and not isinstance(sense, BodySense)
        self._test = test
        self._sense = sense
        self._present_at: float | None = None
        self.saw_presence = False
        """For `absent_for`: whether the sense was present in the latest tick."""

    def holds(self, value: Scalar | None, passed_through: Sequence[Any], now: float) -> bool:
        """`passed_through` has the values that the sense took since the last tick."""
        test, sense = self._test, self._sense
        if test.op != "absent_for":
            return passes(test, sense, value) or any(passes(test, sense, x) for x in passed_through)
        self.saw_presence = any(is_present(sense, x) for x in (value, *passed_through))
        if self._needs_reading and value is None:
            self._present_at = None
            return False
        if self._present_at is None or self.saw_presence:
            self._present_at = now
        return passes(test, sense, value, now - self._present_at)


# Rules, as they are once their file has been read.

BUILT_IN_NAMES = ("reachy", "robot")

_Seconds = Annotated[float, Meta(ge=0)]


class _Rule(Struct, frozen=True, kw_only=True):
    id: Annotated[str, Meta(min_length=1, max_length=200)]
    when: When
    enabled: bool = True
    cooldown_s: _Seconds = 5.0
    hysteresis: _Seconds = 0.0


class React(_Rule, frozen=True, kw_only=True):
    run: str | None = None
    params: dict[str, float] = {}
    duration_s: Annotated[float, Meta(gt=0, le=sys.float_info.max)] | None = None
    say: Annotated[str, Meta(max_length=500)] | None = None
    workflow: str | None = None
    """A path, relative to the rules file."""
    inputs: dict[str, str] = {}
    """The sense field to pass as each of the workflow's inputs."""
    queue: bool = False
    priority: Priority | None = None


class Inhibit(_Rule, frozen=True, kw_only=True):
    disable: tuple[str, ...] = ()
    cancel: tuple[Id, ...] = ()


Rule = React | Inhibit


class RuleSet(Struct, frozen=True):
    rules: tuple[Rule, ...] = ()
    workflows: Mapping[str, Workflow] = field(default_factory=dict)
    """By the id of the rule that starts each."""
    modes: Mapping[str, Params] = field(default_factory=dict)
    active_mode: str | None = None
    names: tuple[str, ...] = BUILT_IN_NAMES
    senses: Mapping[str, Sense] = field(default_factory=BODY_SENSES.copy)
    """Those of the robot that they were checked against."""

    def count(self, kind: type[Rule]) -> int:
        return sum(isinstance(rule, kind) for rule in self.rules)

    def started_by(self, rule: React) -> str:
        """The name of the behavior, or the id of the workflow, that `rule` starts."""
        return rule.run or self.workflows[rule.id].id
