"""Converts the texts that someone typed to values for a workflow's inputs."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from roboarc.contracts.manifest import MAX_VALUE_DEPTH, TEXT_TYPES
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError


def parse_inputs(workflow: Workflow, texts: Mapping[str, str]) -> dict[str, Any]:
    """Convert each text to the type of its input. Raises `RoboArcError` if one nests too deeply.

    A text that cannot be converted stays text, and validation then refuses it.
    """
    values: dict[str, Any] = dict(texts)
    for name, spec in workflow.inputs.items():
        if name in texts and spec.type not in TEXT_TYPES:
            with suppress(ValueError):
                values[name] = parse_json(texts[name], f"the input {name!r}")
    return values


def parse_json(text: str, what: str) -> Any:
    """Decode a value. Raises `ValueError` for bad JSON, and `RoboArcError` if it is too deep."""
    with suppress(RecursionError):
        level = [value := msgspec.json.decode(text)]
        for _ in range(MAX_VALUE_DEPTH + 1):
            inner = (each.values() if isinstance(each, dict) else each for each in _nests(level))
            if not (level := [part for parts in inner for part in parts]):
                return value
    raise RoboArcError(f"{what} is nested too deeply: the limit is {MAX_VALUE_DEPTH} levels.")


def _nests(values: list[Any]) -> list[Any]:
    return [each for each in values if isinstance(each, list | dict)]
