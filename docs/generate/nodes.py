"""nodes.md: the keys of a workflow file, from the structs that it is read as."""

from collections.abc import Iterator

from roboarc.contracts import bindings, conditions, manifest, reports, workflow
from roboarc.contracts.workflow import NODE_TYPES, Workflow, _Node
from roboarc.execution import journal
from roboarc.support import files
from roboarc.workflow import building, yaml_text

from .markdown import GENERATED, names
from .source import attribute, docstring, glossary, items, limits, members
from .structs import given_keys

NAMES = {
    Workflow: "[workflow](#the-file)",
    manifest.ValueSpec: "[input](#inputs)",
    manifest.CapabilityRef: "`{id, version}`",
    conditions.Condition: "[condition](#conditions)",
    conditions.ValueRef: "`{ref}`",
}


def name(struct: type) -> str:
    return "node" if issubclass(struct, _Node) else NAMES[struct]


def page() -> Iterator[str]:
    yield "# The keys of a workflow"
    yield (
        "These are all the keys of a [workflow](workflows.md). A duration is a number of"
        f" milliseconds or a text such as `90s`, and is at most 24 hours. {GENERATED}"
    )
    yield "## The file"
    yield given_keys(Workflow, name, _notes(Workflow))
    yield "## Nodes"
    yield "Every node has a `type`, which is one of the headings below, and these keys."
    yield given_keys(_Node, name)
    for tag, node in NODE_TYPES.items():
        yield f"### {tag}"
        yield f"{docstring(node)} {_needs('node', node.since)}".strip()
        yield given_keys(node, name, _notes(node), base=_Node)
        if node.bindable:
            yield f"From version 3 on, `bind` can give {names(node.bindable)}."
    yield "## Inputs"
    yield given_keys(manifest.ValueSpec, name)
    yield members("type", manifest, "ValueType")
    yield "## Bindings"
    yield glossary("binding", items(attribute(bindings, "Binding")))
    yield glossary("reference", items(attribute(bindings, "Reference")))
    yield "## Conditions"
    yield docstring(conditions.Condition)
    yield given_keys(conditions.Condition, name)
    yield members("op", conditions, "Op")
    yield "## Limits"
    yield limits(
        (files, "MAX_FILE_BYTES"),
        (yaml_text, "MAX_YAML_BYTES MAX_YAML_VALUES"),
        (workflow, "MAX_NODES MAX_EXPANDED_NODES MAX_DEPTH MAX_CALL_DEPTH"),
        (manifest, "MAX_ITEMS MAX_VALUE_DEPTH"),
        (bindings, "MAX_BUILT_BYTES MAX_OUTPUT_BYTES MAX_OPTIONS MAX_TEMPLATE_CHARS"),
        (conditions, "MAX_TESTS"),
        (journal, "MAX_DETAIL_BYTES MAX_RUN_BYTES MAX_ACTIVE_BYTES CLEANUP_RESERVE_BYTES"),
        (building, "MAX_MISTAKES"),
        (reports, "MAX_ISSUES"),
    )


def _notes(struct: type) -> dict[str, str]:
    return {key: _needs("key", version) for key, version in struct.later.items()}


def _needs(what: str, version: int) -> str:
    return f"This {what} needs version {version}." if version > 1 else ""
