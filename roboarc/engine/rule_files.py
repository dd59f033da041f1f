"""Reads a rules file and adds it to the default rules. One mistake refuses the whole file."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from roboarc.contracts.behavior import RulesSummary
from roboarc.contracts.conditions import Condition, UncheckedTest
from roboarc.contracts.decoding import Misfit, convert, describe, spell, unknown_key
from roboarc.contracts.senses import BODY_SENSES, BodySense
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import Workflow, capability_nodes
from roboarc.engine.catalog import check_inhibitable, find_behavior
from roboarc.engine.rules import BUILT_IN_NAMES, Inhibit, React, Rule, RuleSet
from roboarc.errors import RoboArcError
from roboarc.senses.checks import (
    Declared,
    futility_of,
    futility_of_wait,
    problems_of_unchecked,
    why_unusable,
)
from roboarc.support.files import read_toml

DEFAULT_RULES = Path(__file__).with_name("default_rules.toml")
MAX_RULES_BYTES = 2**20
MAX_RULES = 1000
"""The most rules in one file."""

WorkflowLoader = Callable[[Path, Mapping[str, str]], Workflow]
"""Reads a workflow, and checks that the robot can run it with these sense fields as inputs."""

_Shape = TypeVar("_Shape", bound=Struct)


class Rulebook:
    """A rules file, and the rules in force. A bad version of the file never replaces them.

    It has the default rules until it is loaded, and while an `optional` file is absent.
    """

    def __init__(
        self, path: Path, load_workflow: WorkflowLoader, senses: Declared, *, optional: bool
    ) -> None:
        self._path = path
        self._load_workflow = load_workflow
        self._optional = optional
        self._exists = self._ok = False
        self.rules = load_rules(None, load_workflow, senses)

    def load(self) -> None:
        """Read the file again. This blocks. Raises `RoboArcError` if the file is bad."""
        self._exists = os.path.lexists(self._path)
        overlay = self._path if self._exists or not self._optional else None
        try:
            self.rules = load_rules(overlay, self._load_workflow, self.rules.senses)
            self._ok = True
        except RoboArcError:
            self._ok = False
            raise

    def summary(self) -> RulesSummary:
        return RulesSummary(
            path=str(self._path.absolute()),
            exists=self._exists,
            ok=self._ok,
            react=self.rules.count(React),
            inhibit=self.rules.count(Inhibit),
            modes=tuple(self.rules.modes),
        )


def load_rules(
    path: Path | None, load_workflow: WorkflowLoader, senses: Declared = BODY_SENSES
) -> RuleSet:
    """Return the default rules, if the robot has a body, with those of `path` laid over them."""
    rules = RuleSet(senses=senses)
    if _has_body(senses):
        rules = _lay_over(rules, DEFAULT_RULES, load_workflow)
    return rules if path is None else _lay_over(rules, path, load_workflow)


def futility_warnings(rules: RuleSet) -> Iterator[str]:
    """Yield a warning for each futile test, in a rule or in a `sense.wait` that a rule starts."""
    for rule in rules.rules:
        if futility := futility_of(rule.when, rules.senses):
            yield f"warning: rule {rule.id!r}: {futility}"
        if workflow := rules.workflows.get(rule.id):
            for step in capability_nodes(workflow.workflow):
                if futility := futility_of_wait(step, rules.senses):
                    yield f"warning: rule {rule.id!r}: step {step.id!r}: {futility}"


def speech_warnings(rules: RuleSet) -> Iterator[str]:
    """Yield a warning for each rule that tests `speech`, which is unreliable on a Reachy Mini."""
    for rule in rules.rules:
        if rule.when.field == "speech":
            yield (
                f"warning: rule {rule.id!r} trusts `speech` alone, which a Reachy Mini reports "
                "half the time in a silent room. Test `rms_ratio` or `transcript` there."
            )


class _BadKey(RoboArcError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"key {quote(key)}: {problem}")


class _Document(Struct):
    react: list[dict[str, Any]] = []
    """The rules that start something."""
    inhibit: list[dict[str, Any]] = []
    """The rules that end and forbid something."""
    modes: dict[str, dict[str, Any]] = {}
    """Each `[modes.NAME]` has numbers that replace the behaviors' parameters of the same name. A
    rule's own `params` win over them."""
    active_mode: str | None = None
    """The mode that is in force at first. A file that has modes must name one."""
    names: Annotated[list[str], Meta(max_length=8)] = []
    """Words that count for the sense `name_mentioned`, beside `reachy` and `robot`."""


def _has_body(senses: Declared) -> bool:
    return isinstance(senses.get("pat"), BodySense)


def _lay_over(beneath: RuleSet, path: Path, load_workflow: WorkflowLoader) -> RuleSet:
    table = read_toml(path, MAX_RULES_BYTES)
    rules = {rule.id: rule for rule in beneath.rules}
    workflows = {}
    with _at(str(path)):
        document = _convert(table, _Document)
        for rule_id, rule in _read_rules(document, beneath.senses).items():
            if rule is None:
                rules.pop(rule_id, None)
                continue
            rules[rule_id] = rule
            if isinstance(rule, React) and rule.workflow is not None:
                with _at(f"rule {quote(rule_id)}"), _key("workflow"):
                    workflows[rule_id] = load_workflow(path.parent / rule.workflow, rule.inputs)
        _check_modes(document)
        names = _read_names(document.names)
    return RuleSet(
        tuple(rules.values()),
        workflows,
        document.modes,
        document.active_mode,
        names,
        beneath.senses,
    )


def _read_rules(document: _Document, senses: Declared) -> dict[str, Rule | None]:
    """Return each rule by its id, with None for one that is disabled."""
    if len(document.react) + len(document.inhibit) > MAX_RULES:
        raise RoboArcError(f"it has more than the limit of {MAX_RULES} rules.")
    rules: dict[str, Rule | None] = {}
    for kind, tables in ((React, document.react), (Inhibit, document.inhibit)):
        for number, table in enumerate(tables, 1):
            rule_id = table.get("id")
            if not isinstance(rule_id, str) or not rule_id.strip():
                where = f"[[{kind.__name__.lower()}]] number {number}"
                raise RoboArcError(f"{where}: key 'id': Every rule needs an id, as text.")
            with _at(f"rule {quote(rule_id)}"):
                if rule_id in rules:
                    raise _BadKey("id", "Another rule has this id. Rename one of them.")
                rules[rule_id] = _read_rule(table, kind, senses)
    return rules


def _read_rule(
    table: dict[str, Any], kind: type[React] | type[Inhibit], senses: Declared
) -> Rule | None:
    _check_keys(table, kind)
    if table.get("enabled") is False:
        return None
    if isinstance(when := table.get("when"), dict):
        table = {**table, "when": _read_when(when, senses)}
    if isinstance(params := table.get("params"), dict):
        _check_numbers(params, prefix="params.")
    rule = _convert(table, kind)
    for key in ("run", "disable"):
        if table.get(key) and not _has_body(senses):
            raise _BadKey(key, "This robot has no body to play behaviors. Use workflows.")
    if isinstance(rule, React):
        _check_react(rule, senses)
        return rule
    assert isinstance(rule, Inhibit)
    if not rule.disable and not rule.cancel:
        raise _BadKey("disable", "List behaviors in `disable`, or workflows in `cancel`.")
    with _key("disable"):
        check_inhibitable(rule.disable)
    return rule


def _read_when(table: dict[str, Any], senses: Declared) -> Condition:
    written = _convert(table, UncheckedTest, prefix="when.")
    for key, problem in problems_of_unchecked(written, senses).items():
        raise _BadKey(f"when.{key}", problem)
    return written.condition()


def _check_react(rule: React, senses: Declared) -> None:
    if (rule.run is None) == (rule.workflow is None):
        raise _BadKey("run", "Give either `run` (a behavior) or `workflow` (a file).")
    with _key("run"):
        behavior = None if rule.run is None else find_behavior(rule.run)
    for key in ("inputs", "queue", "priority") if behavior else ("params", "duration_s"):
        if getattr(rule, key):
            raise _BadKey(key, f"It goes only with `{'workflow' if behavior else 'run'}`.")
    if rule.say is not None and not rule.say.strip():
        raise _BadKey("say", "It is blank. Give it words, or leave it out.")
    for name, field in rule.inputs.items():
        if why := why_unusable(field, senses):
            raise _BadKey(f"inputs.{name}", why)
    if behavior:
        with _key("params"):
            behavior.check_params(rule.params)
        if behavior.duration is None and rule.duration_s is None:
            raise _BadKey("duration_s", f"{behavior.name} loops, so say for how long.")


def _check_modes(document: _Document) -> None:
    for name, params in document.modes.items():
        _check_numbers(params, prefix=f"modes.{name}.")
    mode = document.active_mode
    if (document.modes or mode is not None) and mode not in document.modes:
        known = ", ".join(document.modes) or "none"
        hint = did_you_mean(mode or "", document.modes)
        raise _BadKey("active_mode", f"It must name one of the file's modes ({known}).{hint}")


def _read_names(names: list[str]) -> tuple[str, ...]:
    for name in names:
        if not re.fullmatch("[a-z]{3,}", name.lower()):
            raise _BadKey("names", f"{quote(name)} is not one word of three or more letters a-z.")
    return tuple(dict.fromkeys([*BUILT_IN_NAMES, *map(str.lower, names)]))


def _check_numbers(table: Mapping[str, Any], prefix: str) -> None:
    for key, value in table.items():
        if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
            raise _BadKey(prefix + key, f"must be a finite number, not {describe(value)}.")


def _check_keys(table: Mapping[str, Any], shape: type[Struct], prefix: str = "") -> None:
    known = shape.__struct_fields__
    for key in table:
        if key not in known:
            raise _BadKey(prefix + key, unknown_key(key, known))


def _convert(table: dict[str, Any], shape: type[_Shape], prefix: str = "") -> _Shape:
    """Convert a table to `shape`, and name the key of a mistake."""
    _check_keys(table, shape, prefix)
    try:
        return convert(table, shape)
    except Misfit as misfit:
        key, problem = spell(misfit.keys), misfit.problem
        if key in ("react", "inhibit"):
            problem = f"Write each rule under [[{key}]], with two pairs of brackets."
        elif key.startswith("cancel["):
            problem = "Expected a workflow's id, as in its `id` key."
        raise _BadKey(prefix + key, problem) from None


@contextmanager
def _at(where: str) -> Iterator[None]:
    """Put `where` before the message of a `RoboArcError` that is raised in the block."""
    try:
        yield
    except RoboArcError as error:
        raise RoboArcError(f"{where}: {error}") from None


def _key(key: str) -> AbstractContextManager[None]:
    return _at(f"key {quote(key)}")
