"""A workflow's own inputs."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from roboarc.contracts.manifest import TEXT_TYPES
from roboarc.contracts.reports import Issue
from roboarc.contracts.workflow import Workflow
from roboarc.preflight.values import check_values, with_defaults


def parse_inputs(workflow: Workflow, texts: Mapping[str, str]) -> dict[str, Any]:
    """Typed values from what someone typed. Text that fits no type stays text, for validation."""
    values: dict[str, Any] = dict(texts)
    for name, spec in workflow.inputs.items():
        if name in texts and spec.type not in TEXT_TYPES:
            with suppress(ValueError):
                values[name] = msgspec.json.decode(texts[name])
    return values


def check_inputs(workflow: Workflow, given: Mapping[str, Any]) -> list[Issue]:
    # An input with no default must be given, so that a reference to it is always good.
    specs = {name: replace(spec, required=True) for name, spec in workflow.inputs.items()}
    return check_values(specs, with_defaults(specs, given), "input", None)
