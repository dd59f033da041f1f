"""A workflow's own inputs."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from roboarc.contracts.manifest import TEXT_TYPES, ValueSpec, with_defaults
from roboarc.contracts.reports import Issue
from roboarc.contracts.workflow import Workflow
from roboarc.preflight.values import Specs, check_values


def parse_inputs(workflow: Workflow, texts: Mapping[str, str]) -> dict[str, Any]:
    """Typed values from what someone typed. Text that fits no type stays text, for validation."""
    values: dict[str, Any] = dict(texts)
    for name, spec in workflow.inputs.items():
        if name in texts and spec.type not in TEXT_TYPES:
            with suppress(ValueError):
                values[name] = msgspec.json.decode(texts[name])
    return values


def input_specs(workflow: Workflow) -> Specs:
    """For values that have their defaults. Each input and field is there, so references hold."""
    return {name: _required(spec) for name, spec in workflow.inputs.items()}


def check_inputs(workflow: Workflow, given: Mapping[str, Any] | None) -> list[Issue]:
    """With nothing `given`, it checks the defaults."""
    values = with_defaults(workflow.inputs, given or {})
    to_come = workflow.inputs if given is None else ()
    return check_values(input_specs(workflow), values, "input", None, to_come)


def sound_inputs(workflow: Workflow, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the given values and the defaults that fit their specs."""
    values, specs = with_defaults(workflow.inputs, given), input_specs(workflow)
    return {n: values[n] for n, spec in specs.items() if not spec.problem(values.get(n))}


def _required(spec: ValueSpec) -> ValueSpec:
    items = spec.items and _required(spec.items)
    fields = spec.fields and {name: _required(field) for name, field in spec.fields.items()}
    return replace(spec, required=True, default=None, items=items, fields=fields)
