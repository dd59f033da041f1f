"""Plain words for what a node does and for its values, which the page and `roboarc show` share."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, assert_never

import msgspec

from roboarc.contracts import workflow as nodes
from roboarc.contracts.base import is_made_up
from roboarc.contracts.bindings import INPUTS, Values
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import Manifest, ValueSpec
from roboarc.contracts.text import clip
from roboarc.view.statuses import NodeView

MAX_DETAIL_CHARS = 200
LISTED_ITEMS = 6

Titles = Mapping[str, str]
"""The title of each capability, by its id."""


def titles_of(manifests: Iterable[Manifest]) -> Titles:
    return {each.id: each.title for each in manifests}


def heading_of(node: nodes.Node, titles: Titles) -> str:
    """Return what a node does, in the few words that come before its values."""
    match node:
        case nodes.CapabilityNode():
            name = node.capability.id
            if titles.get(name) == name:  # Nobody has given it a title.
                return capital(spaced(name.replace(".", " ")))
            return titles.get(name, name)
        case nodes.CallNode():
            return node.workflow if isinstance(node.workflow, str) else node.workflow.name
        case nodes.AskNode():
            return "Ask"
        case nodes.WaitNode():
            return "Wait"
        case nodes.TimeoutNode():
            return "Within"
        case nodes.RetryNode():
            return "Try"
        case nodes.RepeatNode():
            return "Repeat"
        case nodes.ForEachNode():
            return f"For each {node.item}"
        case nodes.GuardNode():
            return "While"
        case nodes.IfNode():
            return "If"
        case nodes.CheckpointNode():
            return "Checkpoint"
        case nodes.FailNode():
            return "Fail"
        case nodes.SequenceNode():
            return "In order" if node.children else "Do nothing"
        case nodes.ParallelAllNode():
            return "Together"
        case nodes.RaceNode():
            return "Until one ends"
        case nodes.FallbackNode():
            return "First that works"
        case nodes.EnsureNode():
            return "With a cleanup"
    assert_never(node)


def with_role(role: str, words: str) -> str:
    """Put a child's role, such as `else`, before its words."""
    return f"{spaced(role)}: {words}" if role else words


def own_id(node: nodes.Node | NodeView) -> str:
    """Return the id that a node's author gave it. A short form has none."""
    return "" if is_made_up(node.id) else nodes.local(node.id)


def spaced(name: str) -> str:
    """Return a name such as `off_target` as words."""
    return name.replace("_", " ")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def title_of(name: str, spec: ValueSpec | None) -> str:
    """Return what people call an input, or a field of one."""
    is_duration = spec is not None and spec.type == "duration_ms"
    return (spec and spec.title) or spaced(name.removesuffix("_ms") if is_duration else name)


def condition_in_words(condition: Condition | None, inputs: Mapping[str, Any] | None) -> str:
    """Return a condition, with the value of each input that it compares with."""
    return Values({INPUTS: inputs or {}}).filled_in(condition).in_words() if condition else ""


# Values. Unless they are asked for `whole`, they are rounded, and cut to MAX_DETAIL_CHARS.


def arguments(node: nodes.Node, args: Mapping[str, Any], *, whole: bool = False) -> str:
    """Return the arguments of a step or a call. Those of `sense.wait` read as its condition."""
    is_a_wait = isinstance(node, nodes.CapabilityNode) and node.capability.id == "sense.wait"
    if is_a_wait and node.bind.keys() <= args.keys():
        with suppress(ValueError):  # A part of it is only a reference yet.
            test = msgspec.convert({"op": "is_true", **args}, Condition).in_words()
            return f"({test if whole else clip(test, MAX_DETAIL_CHARS)})"
    match list(args.items()), node:
        case [(name, str(text))], _ if not name.endswith("_ms"):
            return f"“{text if whole else clip(text, MAX_DETAIL_CHARS)}”"
        case _, nodes.CallNode(workflow=nodes.Workflow(inputs=specs)) if not whole:
            return inputs_in_words(specs, args)
    return pairs(args, whole=whole)


def pairs(values: Mapping[str, Any], *, whole: bool = False) -> str:
    """Return values with their names. One whose name ends in `_ms` reads as a duration."""

    def pair(name: str, value: Any) -> str:
        if name.endswith("_ms") and type(value) in (int, float) and 0 <= value < 2**63:
            return f"{name.removesuffix('_ms')}: {duration(value)}"
        return f"{name}: {shown(value, whole=whole)}"

    texts = (pair(name, value) for name, value in values.items())
    return "; ".join(texts) if whole else clip(_joined("; ", texts), MAX_DETAIL_CHARS)


def inputs_in_words(specs: Mapping[str, ValueSpec], values: Mapping[str, Any]) -> str:
    """Return a run's inputs in a line, by their titles. A long list is only counted.

    Those that are not at their default come first, since they tell one run from another.
    """

    def is_default(name: str) -> bool:
        return name in specs and specs[name].default == values[name]

    def in_words(spec: ValueSpec | None, value: Any) -> str:
        match value:
            case dict():
                return f"({inputs_in_words((spec and spec.fields) or {}, value)})"
            case list():
                if len(value) > LISTED_ITEMS or any(isinstance(it, list | dict) for it in value):
                    return counted(value)
                items = (in_words((spec and spec.items) or None, it) for it in value)
                return ", ".join(items) or "none"
        return shown(with_unit(spec, value), whole=True)

    texts = (
        f"{title_of(name, specs.get(name))}: {in_words(specs.get(name), values[name])}"
        for name in sorted(in_declared_order(specs, values), key=is_default)
    )
    return clip(_joined("; ", texts), MAX_DETAIL_CHARS)


def in_declared_order(specs: Mapping[str, ValueSpec], values: Mapping[str, Any]) -> list[str]:
    return [name for name in {**specs, **values} if name in values]


def outputs_in_words(outputs: Mapping[str, Any]) -> str:
    """Return a run's outputs in a line. A list is only counted, since it has a table."""
    given = {name: it for name, it in outputs.items() if it is not None}
    return pairs({name: counted(it) if isinstance(it, list) else it for name, it in given.items()})


def with_unit(spec: ValueSpec | None, value: Any) -> Any:
    """Return a duration in words, and any other value as it is."""
    is_duration = spec is not None and spec.type == "duration_ms" and type(value) in (int, float)
    return duration(value) if is_duration else value


def counted(items: list[Any]) -> str:
    return f"{len(items):,} {'row' if len(items) == 1 else 'rows'}"


def shown(value: object, *, whole: bool = False) -> str:
    match value:
        case None:
            return "–"
        case list():
            items = (shown(item, whole=whole) for item in value)
            return (", ".join(items) if whole else _joined(", ", items)) or "none"
        case dict():
            return f"({pairs(value, whole=whole)})"
        case bool():
            return str(value).lower()
        case float():
            return _number(value, whole)
    return str(value)


def _number(value: float, whole: bool) -> str:
    """Return a number with no exponent, if it is of a usual size. Rounding keeps a small one."""
    if not whole:
        value = round(value, 3) if abs(value) >= 1 else float(f"{value:.3g}")
    text = repr(value).removesuffix(".0")
    return f"{Decimal(text):f}" if 1e-12 < abs(value) < 1e-3 else text


def _joined(separator: str, texts: Iterator[str]) -> str:
    """Join texts, but only as many as a detail has room for. A list may have thousands."""
    taken, room = [], MAX_DETAIL_CHARS
    for text in texts:
        taken.append(text)
        if (room := room - len(text) - len(separator)) < -len(separator):
            break
    return separator.join(taken)


def duration(milliseconds: float) -> str:
    """Return a duration exactly, as in `0.25 s`, `4 min` and `1 h 30 s`."""
    minutes, rest_ms = divmod(int(milliseconds), 60_000)
    parts = {"h": minutes // 60, "min": minutes % 60, "s": rest_ms / 1000}
    return " ".join(f"{count:g} {unit}" for unit, count in parts.items() if count) or "0 s"
