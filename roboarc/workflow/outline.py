"""Expands a document's short forms into drafts of its nodes, and gives each node an id."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, count
from typing import Any, Literal, get_args, get_origin

from roboarc.contracts.decoding import Keys, arms_of, describe, fields_of, offer
from roboarc.contracts.workflow import MAX_DEPTH, MAX_NODES, NODE_TYPES, Workflow
from roboarc.workflow.notation import BadValue
from roboarc.workflow.source import Position

Holds = Literal["node", "nodes", "document"]

SHORT_FORMS_SINCE = 3
DO = re.compile(r"([A-Za-z][A-Za-z0-9._-]{0,127})(?:@([1-9][0-9]{0,8}))?")
DO_FORM = "'do'"
TOO_DEEP = f"nested too deeply: a workflow is at most {MAX_DEPTH} nodes deep."


@dataclass(slots=True)
class Draft:
    """A node as plain data, before it is validated."""

    position: Position
    depth: int
    keys: dict[str, Any] = field(default_factory=dict)
    """The node's keys in the long form, with a `Draft` in place of each child."""
    kind: Any = None
    """The node's class, or None if its type is missing or unknown."""
    short_form: str | None = None
    children: list["Draft"] = field(default_factory=list)
    complaints: list[tuple[Keys, str]] = field(default_factory=list)
    id: str = ""
    """The id that is written, if it is text. Otherwise one made from the node's number."""

    def complain(self, keys: Keys, value: Any, cause: str) -> None:
        self.complaints.append((keys, value.cause if isinstance(value, BadValue) else cause))


class LimitExceeded(Exception):
    """The tree is too deep or too large at `draft`."""

    def __init__(self, draft: Draft, cause: str) -> None:
        super().__init__(cause)
        self.draft = draft


def outline(root: Any, position: Position, depth: int) -> list[Draft]:
    """Return a draft of each node of one document, in written order. Raises `LimitExceeded`."""
    drafts: list[Draft] = []
    _add(drafts, root, position, depth)
    _give_missing_ids(drafts)
    return drafts


def _add(drafts: list[Draft], written: Any, position: Position, depth: int) -> Draft:
    """Add the drafts of a node and all below it. As a closure, this would leave them as garbage."""
    drafts.append(draft := Draft(position, depth))
    _expand(written, draft)
    if depth > MAX_DEPTH:
        raise LimitExceeded(draft, TOO_DEEP)
    if len(drafts) > MAX_NODES:
        raise LimitExceeded(draft, f"a workflow has at most {MAX_NODES} nodes.")
    for key, holds in holders_of(draft.kind).items():
        value = draft.keys.get(key)
        if holds == "node" and value is not None:
            draft.keys[key] = _add(drafts, value, position.inside(key), depth + 1)
            draft.children.append(draft.keys[key])
        elif holds == "nodes" and isinstance(value, list):
            at = position if value is written else position.inside(key)
            added = [_add(drafts, v, at.inside(i), depth + 1) for i, v in enumerate(value)]
            draft.keys[key] = added
            draft.children += added
    return draft


@cache
def holders_of(kind: Any) -> dict[str, Holds]:
    """Return the keys under which a node type holds nodes. For None, return those of all types."""
    if kind is None:
        return {key: holds for each in NODE_TYPES.values() for key, holds in _holders(each)}
    return dict(_holders(kind))


def _holders(kind: Any) -> Iterator[tuple[str, Holds]]:
    for key, declared in fields_of(kind).items():
        arm = next(arms_of(declared.type))
        if Workflow in arms_of(declared.type):
            yield key, "document"
        elif arm in NODE_TYPES.values():
            yield key, "node"
        elif get_origin(arm) is list and next(arms_of(get_args(arm)[0])) in NODE_TYPES.values():
            yield key, "nodes"


def _expand(written: Any, draft: Draft) -> None:
    """Fill in a draft's keys, id and class from what is written."""
    if isinstance(written, list):
        draft.keys = {"type": "sequence", "children": written}
        draft.short_form = "a list in place of a sequence"
    elif isinstance(written, dict):
        draft.keys = dict(written)  # An alias may put the same one in several places.
        if "do" in written:
            _expand_do(draft)
    else:
        is_step = isinstance(written, str) and DO.fullmatch(written)
        hint = f" For a step, write `do: {written}`." if is_step else ""
        if is_step and written in NODE_TYPES:
            hint = f" For that type of node, write `type: {written}`."
        draft.complain((), written, f"a node belongs here, not {describe(written)}.{hint}")
        return
    if isinstance(draft.keys.get("id"), str):
        draft.id = draft.keys["id"]
    name = draft.keys.get("type")
    if isinstance(name, str) and name in NODE_TYPES:
        draft.kind = NODE_TYPES[name]
    elif "type" in draft.keys:
        hint = offer(str(name), list(NODE_TYPES))
        draft.complain(("type",), name, f"unknown node type {describe(name)}.{hint}")
    else:
        draft.complaints.append(((), "a node needs the key 'type', or 'do' for a capability."))


def _expand_do(draft: Draft) -> None:
    do = draft.keys.pop("do")
    found = DO.fullmatch(do) if isinstance(do, str) else None
    if found is None:
        cause = f"must be a capability, as in speech.say or speech.say@2, not {describe(do)}."
        draft.complain(("do",), do, cause)
    elif "type" in draft.keys or "capability" in draft.keys:
        draft.complaints.append(
            (("do",), "it stands for 'type' and 'capability'. Give it, or them.")
        )
    name, version = found.groups("1") if found else ("step", "1")
    draft.keys = {"type": "capability", **draft.keys}
    if draft.keys["type"] == "capability":
        draft.keys["capability"] = {"id": name, "version": int(version)}
    draft.short_form = DO_FORM


def _give_missing_ids(drafts: list[Draft]) -> None:
    """Name each node that has no id by its type or capability, and its number.

    The third node is `retry-3`, or `say-3` if it is `speech.say`, or `say-3-2` if that is taken.
    """
    taken = {draft.id for draft in drafts}
    for number, draft in enumerate(drafts, 1):
        if not draft.id:
            first = f"{_word_for(draft)}-{number}"
            names = chain([first], (f"{first}-{again}" for again in count(2)))
            draft.id = next(name for name in names if name not in taken)


def _word_for(draft: Draft) -> str:
    capability = draft.keys.get("capability")
    name = capability.get("id") if isinstance(capability, dict) else None
    if isinstance(name, str) and (found := re.search(r"[A-Za-z]\w{0,40}\Z", name[-128:], re.ASCII)):
        return found[0]
    return str(draft.kind.__struct_config__.tag) if draft.kind else "node"
