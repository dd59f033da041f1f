"""events.md: the events of a run, and the codes and reasons of its errors."""

from collections import defaultdict
from collections.abc import Iterator
from types import ModuleType
from typing import get_args

from roboarc.contracts import results
from roboarc.contracts.events import Event, EventType
from roboarc.contracts.payloads import AnyPayload, NodePayload
from roboarc.contracts.results import ErrorInfo, State
from roboarc.fleet import missions
from roboarc.robot import http_steps
from roboarc_profiles import reachy2, reachy_mini, ros2, tiago
from roboarc_profiles.ros2 import nav2

from .markdown import GENERATED, table
from .source import attribute, attributes, docstring, found_in, glossary, items
from .structs import returned_keys

NAMES = {ErrorInfo: "[error](#errors)", State: "[state](#states)"}
MAKES_AN_ERROR = r"\b(?:failed|ErrorInfo)\(\s*"
HOST = [f"roboarc/{it}" for it in ("bridge", "contracts", "execution", "robot", "store")]


def name(struct: type) -> str:
    return NAMES.get(struct, "object")


def page() -> Iterator[str]:
    yield "# Events and errors"
    yield (
        "A run tells what it does by events, each of which is one JSON object. Skip any type or"
        f" key that you do not know. {GENERATED}"
    )
    yield returned_keys(Event, name)
    by_type = {each.type: each for each in get_args(AnyPayload)}
    assert by_type.keys() == set(get_args(EventType))
    yield "## Events of a run"
    for payload in by_type.values():
        if not issubclass(payload, NodePayload):
            yield from _event(payload, base=object)
    yield "## Events of a node"
    yield docstring(NodePayload)
    yield returned_keys(NodePayload, name)
    for payload in by_type.values():
        if issubclass(payload, NodePayload):
            yield from _event(payload, base=NodePayload)
    yield "## States"
    states = {State[member].value: text for member, text in attributes(State).items()}
    yield glossary("state", states, State)
    yield "## Errors"
    yield returned_keys(ErrorInfo, name)
    yield glossary("code", items(docstring(results)), _codes(*HOST))
    yield "A fleet's mission can also end with one of these codes."
    gave_up = found_in(r'_give_up\([\w."]+, "(\w+)"', "roboarc/fleet")
    yield glossary("code", items(docstring(missions)), gave_up | _codes("roboarc/fleet"))
    yield "## Reasons"
    yield "A step that fails with `capability_failed` may have one of these as `details.reason`."
    yield from _reasons("HTTP steps", http_steps)
    yield from _reasons("ROS 2", ros2)
    yield from _nav2()
    yield from _reasons("TIAGo", tiago)
    yield from _reasons("Reachy 2", reachy2)
    yield from _reasons("Reachy Mini", reachy_mini)


def _event(payload: type, base: type) -> Iterator[str]:
    yield f"### {payload.type}"
    yield docstring(payload)
    yield returned_keys(payload, name, base)


def _codes(*places: str) -> set[str]:
    """Return the error codes in the source, whether they stand as texts or as constants."""
    given = found_in(MAKES_AN_ERROR + r'("\w+"|[A-Z_]+),', *places)
    constants = dict(found_in(r'\b([A-Z_]+) = "(\w+)"', "roboarc"))
    return {constants.get(it, it.strip('"')) for it in given}


def _reasons(title: str, module: ModuleType) -> Iterator[str]:
    """Yield the reasons that the docstring of a module or a package lists."""
    place = module.__file__.removesuffix("__init__.py")
    used = found_in(r'reason ?= ?"(\w+)"', place) - {"error_code"}  # That is a setting's value.
    listed = items(docstring(module)).items()
    yield f"### {title}"
    # A name in capitals is an environment variable.
    yield glossary("reason", {it: text for it, text in listed if not it.isupper()}, used)


def _nav2() -> Iterator[str]:
    codes = defaultdict(list)
    for code, reason in nav2.REASONS.items():
        codes[reason].append(code)
    yield "### Nav2"
    yield attribute(nav2, "REASONS")
    rows = ((f"`{reason}`", ", ".join(each)) for reason, each in codes.items())
    yield table(["reason", "Nav2's `error_code`"], rows)
