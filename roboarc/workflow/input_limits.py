"""Works out the range that a robot allows an input, so that a form can say it beforehand."""

from collections.abc import Iterator, Mapping

from roboarc.contracts.bindings import INPUTS
from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.workflow import (
    CallNode,
    CapabilityNode,
    ForEachNode,
    IfNode,
    Node,
    Workflow,
    children_of,
)
from roboarc.robot.profile import Profile

Range = tuple[float | None, float | None]


def input_limits(workflow: Workflow, profile: Profile) -> dict[str, Range]:
    """Return the least and the most that the nodes take of each input that they bind as it is.

    A key is an input's name, or goes on to a field, as in `vials.slot`. A branch of an `if` sets no
    limit, since it may not be taken.
    """
    limits: dict[str, Range] = {}
    paths = {f"{INPUTS}.{name}": name for name in workflow.inputs}
    for path, spec in _uses(workflow.workflow, paths, profile):
        least, most = limits.get(path, (None, None))
        limits[path] = (
            max((it for it in (least, spec.minimum) if it is not None), default=None),
            min((it for it in (most, spec.maximum) if it is not None), default=None),
        )
    return {path: limit for path, limit in limits.items() if limit != (None, None)}


def _uses(
    node: Node, paths: Mapping[str, str], profile: Profile
) -> Iterator[tuple[str, ValueSpec]]:
    """Yield each part of an input with a spec that it must fit. `paths` is by reference."""
    bound = {name: path for name, it in node.bind.items() if (path := _path_of(it, paths))}
    specs = dict(node.bindable)
    match node:
        case CapabilityNode() if capability := profile.find(node.capability):
            specs |= capability.manifest_for(node.args).inputs
        case CallNode(workflow=Workflow() as called):
            specs = called.inputs
            paths = {f"{INPUTS}.{name}": path for name, path in bound.items()}
        case ForEachNode() if path := _path_of(node.over, paths):
            paths = {**paths, node.item: path}
    yield from ((path, specs[name]) for name, path in bound.items() if name in specs)
    for child in () if isinstance(node, IfNode) else children_of(node):
        yield from _uses(child, paths, profile)


def _path_of(binding: object, paths: Mapping[str, str]) -> str | None:
    for reference, path in paths.items():
        if isinstance(binding, str) and f"{binding}.".startswith(f"{reference}."):
            return path + binding.removeprefix(reference)
    return None
