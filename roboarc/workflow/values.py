"""Checks arguments, outputs and workflow inputs against their specs."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any, Literal

from msgspec.structs import replace

from roboarc.contracts.manifest import Manifest, ValueSpec, with_defaults
from roboarc.contracts.reports import MAX_ISSUES, Issue
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import CallNode, CapabilityNode, Node, Workflow
from roboarc.robot.profile import Capability

Specs = Mapping[str, ValueSpec]


def check_values(
    specs: Specs,
    values: Mapping[str, Any],
    noun: Literal["input", "output"],
    node_id: str | None,
    bound: Collection[str] = (),
) -> list[Issue]:
    """Check values against their specs. The names in `bound` get their values later.

    Unknown names come first, sorted, and then the other issues in the order of the specs.
    """
    problems = []
    if bound or not values.keys() <= specs.keys():
        for name in sorted({*values, *bound} - specs.keys())[: MAX_ISSUES + 1]:
            hint = did_you_mean(name, specs) or f" There are: {', '.join(specs) or 'none'}."
            problems.append(("unknown", name, f"There is no {noun} {quote(name)}.{hint}"))
    for name, spec in specs.items():
        if name in values:
            if problem := spec.problem(values[name]):
                problems.append(("invalid", name, f"The {noun} {name!r} {problem}"))
        elif spec.required and name not in bound:
            problems.append(("missing", name, f"The {noun} {name!r} ({spec.type}) is required."))
    return [_issue(fault, noun, node_id, name, message) for fault, name, message in problems]


def check_fields(
    specs: Specs, values: Mapping[str, Any], node_id: str, bound: Collection[str] = ()
) -> list[Issue]:
    """Check what `bind` gives to a node's own fields, such as `count`."""
    problems, values = [], with_defaults(specs, values)
    for name in [name for name in bound if name not in specs][: MAX_ISSUES + 1]:
        hint = did_you_mean(name, specs) or f" It can bind: {', '.join(specs) or 'nothing'}."
        problems.append(("invalid_binding", name, f"This node cannot bind {quote(name)}.{hint}"))
    for name, spec in specs.items():
        if name in values and (problem := spec.problem(values[name])):
            problems.append(("invalid_input", name, f"{name!r} {problem}"))
    return [
        Issue(code, message, node_id=node_id, path=f"node:{node_id}.bind.{name}")
        for code, name, message in problems
    ]


def check_arguments(
    capability: Capability,
    manifest: Manifest,
    args: Mapping[str, Any],
    settings: Any,
    node_id: str,
    bound: Collection[str] = (),
) -> list[Issue]:
    """Check a step's arguments against its manifest, and then with the profile's own `check`.

    `args` must have its defaults filled in. The arguments in `bound` are not known yet.
    """
    issues = check_values(manifest.inputs, args, "input", node_id, bound)
    if issues or capability.check is None:
        return issues
    try:
        problems = capability.check(_KnownArguments(args, bound), settings)
    except _NotKnownYet:
        return []  # The arguments are checked again before the robot is called.
    except Exception as error:  # A profile's fault must refuse the node, not crash the host.
        problems = {"*": f"The profile's check of these arguments raised {error!r}."}
    return [_issue("invalid", "input", node_id, name, text) for name, text in problems.items()]


def _issue(fault: str, noun: str, node_id: str | None, name: str, message: str) -> Issue:
    section = "args" if noun == "input" else "output"
    path = f"inputs.{name}" if node_id is None else f"node:{node_id}.{section}.{name}"
    return Issue(f"{fault}_{noun}", message, node_id=node_id, path=path)


class _NotKnownYet(LookupError):
    """A `check` may catch this, to go on to other arguments. `get` does not: it is no KeyError."""


class _KnownArguments(Mapping[str, Any]):
    """Arguments for a profile's `check`. Reading a bound one raises `_NotKnownYet`."""

    def __init__(self, args: Mapping[str, Any], bound: Collection[str]) -> None:
        self._args = {**args, **dict.fromkeys(bound, _NotKnownYet)}

    def __getitem__(self, name: str) -> Any:
        if self._args[name] is _NotKnownYet:
            raise _NotKnownYet
        return self._args[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._args)

    def __len__(self) -> int:
        return len(self._args)


# A workflow's own inputs


def input_specs(workflow: Workflow) -> Specs:
    """Return the specs of the inputs as they are once the defaults are filled in.

    Each input and each field is then required, so a reference to it is sure to have a value.
    """
    return {name: _required(spec) for name, spec in workflow.inputs.items()}


def without_defaults(workflow: Workflow) -> Workflow:
    """Return a workflow to validate for whatever inputs it may be given."""
    asked = {name: replace(spec, default=None) for name, spec in workflow.inputs.items()}
    return replace(workflow, inputs=asked)


def check_inputs(workflow: Workflow, given: Mapping[str, Any] | None) -> list[Issue]:
    """Check the given inputs. If `given` is None, check only the defaults."""
    values = with_defaults(workflow.inputs, given or {})
    to_come = workflow.inputs if given is None else ()
    return check_values(input_specs(workflow), values, "input", None, to_come)


def valid_inputs(workflow: Workflow, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of the given inputs and the defaults that fit their specs."""
    values, specs = with_defaults(workflow.inputs, given), input_specs(workflow)
    return {n: values[n] for n, spec in specs.items() if not spec.problem(values.get(n))}


def _required(spec: ValueSpec, *, unless_default: bool = False) -> ValueSpec:
    """Return a spec with no defaults, in which each part is required."""
    inner = partial(_required, unless_default=unless_default)
    items = spec.items and inner(spec.items)
    fields = spec.fields and {name: inner(field) for name, field in spec.fields.items()}
    required = not unless_default or spec.default is None
    return replace(spec, required=required, default=None, items=items, fields=fields)


# What a node's `bind` can give


def parameters(node: Node, manifest: Manifest | None) -> Specs | None:
    """Return the specs of all that a node can bind: its own fields and its arguments.

    Returns None if the manifest or the called workflow is missing.
    """
    if isinstance(node, CapabilityNode):
        return {**node.bindable, **manifest.inputs} if manifest else None
    if isinstance(node, CallNode):
        if not isinstance(node.workflow, Workflow):
            return None
        return {n: _required(s, unless_default=True) for n, s in node.workflow.inputs.items()}
    return node.bindable


def own_fields(node: Node, manifest: Manifest | None = None) -> Specs:
    """Return the specs of the node's own fields that it binds.

    A name that is also an argument of the manifest binds that argument, and is left out.
    """
    arguments = manifest.inputs if manifest else {}
    return {n: spec for n, spec in node.bindable.items() if n in node.bind and n not in arguments}
