"""Loads a workflow, a folder of them or a file of inputs, or says where each mistake is."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from roboarc.contracts.bindings import references_in, sources_of
from roboarc.contracts.decoding import Keys, describe
from roboarc.contracts.reports import Issue
from roboarc.contracts.workflow import Node, Workflow, documents, scope, walk
from roboarc.errors import MalformedWorkflow, RoboArcError
from roboarc.support.files import MAX_FILE_BYTES, workflows_in
from roboarc.workflow.building import MAX_MISTAKES, Builder
from roboarc.workflow.notation import Unreadable, bad_values_in
from roboarc.workflow.outline import TOO_DEEP
from roboarc.workflow.source import Mistake, Position, json_source, listing, read_source

# In a checkout this is a link to examples/workflows; a wheel has the files themselves.
_EXAMPLES = Path(__file__).parent.with_name("example_workflows")

# The codes of the issues that no other node can have caused.
_OF_THE_NODE_ALONE = (
    "capability_",
    "unknown_input",
    "missing_input",
    "unknown_sense",
    "invalid_sense_test",
)


def load_workflow(path: str | PathLike[str]) -> Workflow:
    """Read a JSON or YAML workflow file, and the files that it calls.

    Raises `RoboArcError`, with a line for each mistake: its file, line, key and cause.
    """
    return WorkflowFile(path).workflow


def parse_workflow(text: str | bytes) -> Workflow:
    """Parse a workflow's JSON. It opens no file, so a `call` must hold the document itself.

    Raises `MalformedWorkflow`, with a line for each mistake: its key and cause.
    """
    if len(text) > MAX_FILE_BYTES:
        raise MalformedWorkflow(f"larger than the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        return _workflow_of(Builder(json_source(text)))
    except (Unreadable, RecursionError) as fault:
        raise _unreadable(None, fault) from None


class WorkflowFile:
    """A workflow's file as it was read: the workflow or its mistakes, and each node's position."""

    def __init__(self, path: str | PathLike[str]) -> None:
        """Read the file. Raises `RoboArcError` only if it cannot be opened or has bad syntax."""
        try:
            self._top = Position(read_source(path), ())
            self._builder = Builder(self._top.source)
        except (Unreadable, RecursionError) as fault:
            raise _unreadable(fspath(path), fault) from None
        self.paths = [Path(each) for each in (path, *self._builder.called)]
        """This file's path, and that of each file that it calls, whether or not it exists."""
        self.mistakes = list(self._builder.mistakes)

    @property
    def workflow(self) -> Workflow:
        """The workflow. Raises `MalformedWorkflow` if there are `mistakes`."""
        return _workflow_of(self._builder)

    @property
    def partial(self) -> Workflow | None:
        """The workflow, with placeholders for its `mistakes`. Validate it, but never run it."""
        return self._builder.workflow

    def mistake_at(self, key: str, message: str) -> Mistake:
        """Return a mistake at a key of the file's top level."""
        return self._top.mistake(None, (key,), message)

    def locate(self, issue: Issue) -> Mistake:
        """Return a validation issue as a mistake, at the file and line of its `path`."""
        path, positions, node_id = issue.path or "", self._builder.positions, issue.node_id
        if node_id is None or node_id not in positions:
            return self._top.mistake(None, _keys_in(path), issue.message, issue.severity)
        # A conflict has the path of the node's parent, so `inside` is empty for one.
        _, _, inside = path.partition(f"node:{node_id}.")
        position, keys = positions[node_id], _keys_in(inside)
        if keys == ("capability",) and node_id in self._builder.do_steps:
            keys = ("do",)
        elif keys[:2] == ("workflow", "outputs"):
            position, keys, node_id = positions[f"{node_id}/"], keys[1:], None
        return position.mistake(node_id, keys, issue.message, issue.severity)

    def follows_from_mistakes(self, issue: Issue) -> bool:
        """Return whether a validation issue of `partial` may be caused by a placeholder in it.

        Such an issue is not shown, since it may go away when the `mistakes` are mended.
        """
        if not self._builder.lost or issue.code.startswith(_OF_THE_NODE_ALONE):
            return False
        if issue.code == "unavailable_reference":  # A placeholder makes no output sure.
            return True
        path = issue.path or ""
        called = f"{issue.node_id}/" if issue.node_id else ""
        outputs = f"node:{issue.node_id}.workflow.outputs." if called else "outputs."
        try:
            if path.startswith(outputs):
                binding = self._documents[called].outputs[path.removeprefix(outputs)]
                return self._reads_lost(called, references_in(binding))
            if issue.node_id is None:
                return not path.startswith("inputs.")
            return self._reads_lost(scope(issue.node_id), self._nodes[issue.node_id].reads())
        except ValueError:  # The binding is malformed, with or without a placeholder.
            return False

    def _reads_lost(self, within: str, references: Iterable[str]) -> bool:
        return any(within + source in self._builder.lost for source in sources_of(references))

    @cached_property
    def _nodes(self) -> dict[str, Node]:
        return {node.id: node for node in walk((self.partial or self.workflow).workflow)}

    @cached_property
    def _documents(self) -> dict[str, Workflow]:
        return documents(self.partial or self.workflow)


def _workflow_of(builder: Builder) -> Workflow:
    if builder.mistakes or builder.workflow is None:
        raise MalformedWorkflow(listing(builder.mistakes))
    return builder.workflow


def _unreadable(file: str | None, fault: Unreadable | RecursionError) -> MalformedWorkflow:
    cause = fault if isinstance(fault, Unreadable) else Unreadable(TOO_DEEP)
    return MalformedWorkflow(str(Mistake.in_text(file, cause)))


def _keys_in(path: str) -> Keys:
    return tuple(key or int(index) for key, index in re.findall(r"([^.\[\]]+)|\[(\d{1,9})\]", path))


def read_folder(folder: Path) -> list[WorkflowFile]:
    """Read each workflow in a folder. No two may have the same id.

    Raises `RoboArcError`, with a line for each mistake in any of the files.
    """
    if not (paths := workflows_in(folder)):
        raise RoboArcError(f"{folder}: there is no workflow (.json, .yaml or .yml) in this folder.")
    files: dict[str, WorkflowFile] = {}
    mistakes: list[str] = []
    for path in paths:
        try:
            file = WorkflowFile(path)
            first = files.setdefault(file.workflow.id, file)
        except RoboArcError as error:
            mistakes += str(error).split("\n")
            continue
        if first is not file:
            mistakes.append(str(file.mistake_at("id", f"{first.paths[0]} has this id too.")))
    if mistakes:  # Those of a file that others call would come more than once.
        raise RoboArcError("\n".join(dict.fromkeys(mistakes)))
    return list(files.values())


class InputsFile:
    """A JSON or YAML file with `values` for a workflow's inputs."""

    def __init__(self, path: Path) -> None:
        """Read the file. Raises `RoboArcError`, with a line for each mistake."""
        self.path = path
        try:
            self._top = Position(read_source(path), ())
            faults = list(islice(bad_values_in(data := self._top.source.data), MAX_MISTAKES))
        except Unreadable as fault:
            raise RoboArcError(str(Mistake.in_text(str(path), fault))) from None
        except RecursionError:
            raise RoboArcError(f"{path}: the values are nested too deeply.") from None
        if not faults and not isinstance(data, dict):
            faults = [((), f"give each value under its input's name, not {describe(data)}.")]
        if faults:
            raise RoboArcError(listing(self._top.mistake(None, *fault) for fault in faults))
        self.values: dict[str, Any] = data

    def locate(self, name: str, issue: Issue) -> Mistake:
        """Return an issue of the input `name` as a mistake, at that input's line."""
        return self._top.mistake(None, (name,), issue.message, issue.severity)


def bundled() -> dict[str, Path]:
    """Return the path of each example workflow that comes with the package, by its name."""
    return {path.stem: path.resolve() for path in workflows_in(_EXAMPLES)}
