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
    """The rule's name. A rule with the id of a default rule replaces that one."""
    when: Condition
    """One test of a sense: a `field`, an `op`, and for most ops a `value`."""
    enabled: bool = True
    """With false, the rule is left out, and so is a default rule that has its id."""
    cooldown_s: _Seconds = 5.0
    """The least time between two firings, in seconds. Neither this nor `hysteresis` holds back an
    inhibit rule that has something to end."""
    hysteresis: _Seconds = 0.0
    """After a firing, how many seconds `when` must stay false before the rule can fire again."""


class React(_Rule, frozen=True, kw_only=True):
    """A rule that starts a behavior (`run`) or a `workflow`."""

    run: str | None = None
    """The behavior to play. Give either this or `workflow`."""
    params: dict[str, float] = {}
    """The behavior's parameters."""
    duration_s: Annotated[float, Meta(gt=0, le=sys.float_info.max)] | None = None
    """How many seconds the behavior plays. One that loops needs this key."""
    say: Annotated[str, Meta(max_length=500)] | None = None
    """Words to say when the rule fires."""
    workflow: str | None = None
    """The path of a workflow, from the folder of the rules file. It is validated when the rules
    load. The rule does not fire while any run of that workflow waits or runs, whoever started
    it."""
    inputs: dict[str, str] = {}
    """For each input of the workflow, the sense whose reading it gets."""
    queue: bool | None = None
    """Unless this is false, the run may wait for its turn."""
    priority: Priority | None = None
    """The run's priority in the queue."""


class Inhibit(_Rule, frozen=True, kw_only=True):
    """A rule that ends behaviors (`disable`) and workflows (`cancel`), and bars rules from them."""

    disable: tuple[str, ...] = ()
    """The behaviors to end. Rules start none of them while this rule matches."""
    cancel: tuple[Id, ...] = ()
    """The ids of the workflows to cancel. Rules start none of them while this rule matches."""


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
