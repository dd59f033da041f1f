"""Plain words for what a node does and for its values, which the page and `roboarc show` share."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, assert_never

import msgspec

from roboarc.contracts import workflow as nodes
from roboarc.contracts.bindings import INPUTS, Values
from roboarc.contracts.conditions import Condition
from roboarc.contracts.text import clip

MAX_DETAIL_CHARS = 200

Titles = Mapping[str, str]
"""The title of each capability, by its id."""


def heading_of(node: nodes.Node, titles: Titles) -> str:
    """Return what a node does, in the few words that come before its values."""
    match node:
        case nodes.CapabilityNode():
            return titles.get(node.capability.id, node.capability.id)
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
    return f"{role.replace('_', ' ')}: {words}" if role else words


def own_id(node: nodes.Node) -> str:
    """Return the id that a node's author gave it. A short form has none."""
    return "" if re.search(r"-\d+$", node.id) else nodes.local(node.id)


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
    match list(args.items()):
        case [(name, str(text))] if not name.endswith("_ms"):
            return f"“{text if whole else clip(text, MAX_DETAIL_CHARS)}”"
    return pairs(args, whole=whole)


def pairs(values: Mapping[str, Any], *, whole: bool = False) -> str:
    texts = (f"{name}: {shown(value, whole=whole)}" for name, value in values.items())
    return "; ".join(texts) if whole else clip(_joined("; ", texts), MAX_DETAIL_CHARS)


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
            return f"{value if whole else round(value, 3):.15g}"
    return str(value)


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
