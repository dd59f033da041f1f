"""Turns JSON into a workflow, or says where and why it is not one."""

import json
from os import PathLike
from typing import Any

import msgspec

from roboarc.contracts.text import quote
from roboarc.contracts.workflow import (
    MAX_DEPTH,
    MAX_NODES,
    CapabilityNode,
    Node,
    SequenceNode,
    WaitNode,
    Workflow,
    children_of,
    walk,
)
from roboarc.errors import MalformedWorkflow
from roboarc.files import MAX_FILE_BYTES, read_text
from roboarc.preflight.shape_errors import explain_shape, place_of_refused

_TOO_DEEP = f"nested too deeply: a workflow is at most {MAX_DEPTH} nodes deep"
_NEEDS_VERSION_2 = 'needs version 2: set "workflow_schema_version": 2'


def load_workflow(path: str | PathLike[str]) -> Workflow:
    """Read a workflow file. Raises `RoboArcError`, naming the file, the place and the cause."""
    text = read_text(path)
    try:
        return parse_workflow(text)
    except MalformedWorkflow as error:
        raise MalformedWorkflow(f"{path}: {error}") from None


def parse_workflow(text: str | bytes) -> Workflow:
    """Parse a workflow's JSON. Raises `MalformedWorkflow`, naming the place and the cause."""
    if len(text) > MAX_FILE_BYTES:
        raise MalformedWorkflow(f"larger than the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        workflow = _convert(_read_json(text))
    except RecursionError:
        raise MalformedWorkflow(_TOO_DEEP) from None
    _check_tree(workflow.workflow)
    if workflow.workflow_schema_version == 1:
        _check_version_1(workflow)
    elif workflow.inputs and any(node.id == "inputs" for node in walk(workflow.workflow)):
        raise MalformedWorkflow("node 'inputs': references use that name for the workflow's inputs")
    return workflow


def _read_json(text: str | bytes) -> Any:
    """The standard parser, for it gives line numbers and lets us see a repeated key."""
    refused: list[ValueError] = []

    def refuse(cause: str) -> ValueError:
        # Left in the document in place of the value, so that the message can say where it was.
        refused.append(ValueError(cause))
        return refused[-1]

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            table[key] = refuse("this key is given twice") if key in table else value
        return table

    def as_float(literal: str) -> float | ValueError:
        number = float(literal)
        return number if abs(number) < float("inf") else refuse(f"{literal} is not a finite number")

    try:
        document = json.loads(
            text, object_pairs_hook=as_object, parse_float=as_float, parse_constant=as_float
        )
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise MalformedWorkflow(f"{place}: not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise MalformedWorkflow(f"not valid JSON: {error}") from None
    if refused:
        raise MalformedWorkflow(place_of_refused(document))
    return document


def _convert(document: Any) -> Workflow:
    if isinstance(document, dict) and "project_format_version" in document:
        raise MalformedWorkflow("this is an editor project: use the document under its 'workflow'")
    try:
        msgspec.json.encode(document)  # The standard parser lets half a character through.
        return msgspec.convert(document, Workflow)
    except UnicodeEncodeError as error:
        raise MalformedWorkflow(f"{quote(error.object)} has an unpaired \\u escape") from None
    except msgspec.ValidationError as error:
        raise MalformedWorkflow(explain_shape(document, error)) from None


def _check_tree(root: Node) -> None:
    seen: set[str] = set()
    pending = [(root, 1)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise MalformedWorkflow(f"node {node.id!r}: {_TOO_DEEP}")
        if node.id in seen:
            raise MalformedWorkflow(f"node {node.id!r}: two nodes have this id; rename one")
        if len(seen) == MAX_NODES:
            raise MalformedWorkflow(f"node {node.id!r}: a workflow has at most {MAX_NODES} nodes")
        seen.add(node.id)
        pending.extend((child, depth + 1) for child in reversed(children_of(node)))


def _check_version_1(workflow: Workflow) -> None:
    if workflow.inputs:
        raise MalformedWorkflow(f"'inputs' {_NEEDS_VERSION_2}")
    for node in walk(workflow.workflow):
        if not isinstance(node, CapabilityNode | SequenceNode | WaitNode):
            raise MalformedWorkflow(f"node {node.id!r}: type {node.type!r} {_NEEDS_VERSION_2}")
        if isinstance(node, CapabilityNode) and (node.bind or node.timeout_ms):
            key = "bind" if node.bind else "timeout_ms"
            raise MalformedWorkflow(f"node {node.id!r}: {key!r} {_NEEDS_VERSION_2}")
