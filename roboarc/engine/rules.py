"""Rules, as they are once their file has been read and checked."""

import sys
from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct, field

from roboarc.contracts.base import Id, Priority
from roboarc.contracts.conditions import Condition
from roboarc.contracts.senses import BODY_SENSES, Sense
from roboarc.contracts.workflow import Workflow
from roboarc.engine.targets import Params

BUILT_IN_NAMES = ("reachy", "robot")

_Seconds = Annotated[float, Meta(ge=0)]


class _Rule(Struct, frozen=True, kw_only=True):
    id: Annotated[str, Meta(min_length=1, max_length=200)]
    when: Condition
    enabled: bool = True
    cooldown_s: _Seconds = 5.0
    hysteresis: _Seconds = 0.0


class React(_Rule, frozen=True, kw_only=True):
    """A rule that starts a behavior (`run`) or a `workflow`."""

    run: str | None = None
    params: dict[str, float] = {}
    duration_s: Annotated[float, Meta(gt=0, le=sys.float_info.max)] | None = None
    say: Annotated[str, Meta(max_length=500)] | None = None
    workflow: str | None = None
    """A path, relative to the rules file."""
    inputs: dict[str, str] = {}
    """The sense field to pass as each of the workflow's inputs."""
    queue: bool | None = None
    """Unless it is false, the run waits its turn."""
    priority: Priority | None = None


class Inhibit(_Rule, frozen=True, kw_only=True):
    """A rule that ends behaviors (`disable`) and workflows (`cancel`), and bars rules from them."""

    disable: tuple[str, ...] = ()
    cancel: tuple[Id, ...] = ()


Rule = React | Inhibit


class RuleSet(Struct, frozen=True):
    """The rules in force, with the modes and the names from their file."""

    rules: tuple[Rule, ...] = ()
    workflows: Mapping[str, Workflow] = field(default_factory=dict)
    """The workflow that each rule starts, by the rule's id."""
    modes: Mapping[str, Params] = field(default_factory=dict)
    active_mode: str | None = None
    names: tuple[str, ...] = BUILT_IN_NAMES
    senses: Mapping[str, Sense] = field(default_factory=BODY_SENSES.copy)
    """The senses that the rules were checked against."""

    def count(self, kind: type[Rule]) -> int:
        return sum(isinstance(rule, kind) for rule in self.rules)

    def started_by(self, rule: React) -> str:
        """Return the name of the behavior, or the id of the workflow, that `rule` starts."""
        return rule.run or self.workflows[rule.id].id
