"""Loads a workflow, a folder of them or a file of inputs, or says where each mistake is."""

import re
from collections.abc import Callable, Iterable, Set
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from roboarc.contracts.bindings import readings
from roboarc.contracts.reports import Issue
from roboarc.contracts.workflow import Workflow, documents, scope, walk
from roboarc.errors import MalformedWorkflow, RoboArcError
from roboarc.support.files import MAX_FILE_BYTES, workflows_in
from roboarc.workflow.building import Build
from roboarc.workflow.notation import Keys, Unreadable, refused_in
from roboarc.workflow.outline import TOO_DEEP
from roboarc.workflow.shapes import describe
from roboarc.workflow.source import Mistake, Position, json_source, listing, read_source

# Turns a file or a request's body into a workflow, or says everywhere and why it is not one.


def load_workflow(path: str | PathLike[str]) -> Workflow:
    """Read a JSON or YAML workflow file, and the files that it calls.

    Raises `RoboArcError`, with a line for each mistake: its file, line, place and cause.
    """
    return WorkflowFile(path).workflow


def parse_workflow(text: str | bytes) -> Workflow:
    """Parse a workflow's JSON. It opens no file, so a `call` must hold the document itself.

    Raises `MalformedWorkflow`, with a line for each mistake: its place and cause.
    """
    if len(text) > MAX_FILE_BYTES:
        raise MalformedWorkflow(f"larger than the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        return _sound(Build(json_source(text)))
    except (Unreadable, RecursionError) as fault:
        raise _unreadable(None, fault) from None


class WorkflowFile:
    """A file that has been read, and that knows where each of its nodes is written."""

    def __init__(self, path: str | PathLike[str]) -> None:
        """Raises `RoboArcError` only if the text itself cannot be read."""
        try:
            self._top = Position(read_source(path), ())
            self._build = Build(self._top.source)
        except (Unreadable, RecursionError) as fault:
            raise _unreadable(fspath(path), fault) from None
        self.paths = [Path(each) for each in (path, *self._build.called)]
        """Its own, and each that it calls, whether or not that exists."""
        self.mistakes = list(self._build.mistakes)

    @property
    def workflow(self) -> Workflow:
        """Raises `MalformedWorkflow` if there are `mistakes`."""
        return _sound(self._build)

    @property
    def rough(self) -> Workflow | None:
        """What is left of a workflow with `mistakes`: never to be run, only to find more."""
        return self._build.workflow

    def knock_on(self) -> Callable[[Issue], bool]:
        """Says of an issue of `rough` whether it may only follow from `mistakes`."""
        return KnockOn(self.rough or self.workflow, self._build.lost).may_explain

    def mistake_at(self, key: str, message: str) -> Mistake:
        """At a key of the top level."""
        return self._top.mistake(None, (key,), message)

    def locate(self, issue: Issue) -> Mistake:
        """A validation issue, at the file and line that its `path` leads to."""
        path, places, node_id = issue.path or "", self._build.places, issue.node_id
        if node_id is None or node_id not in places:
            return self._top.mistake(None, _keys_in(path), issue.message, issue.severity)
        # A conflict's path is that of the parent, which is no part of the node.
        _, _, inside = path.partition(f"node:{node_id}.")
        place, keys = places[node_id], _keys_in(inside)
        if keys == ("capability",) and node_id in self._build.do_steps:
            keys = ("do",)
        elif keys[:2] == ("workflow", "outputs"):
            place, keys, node_id = places[f"{node_id}/"], keys[1:], None
        return place.mistake(node_id, keys, issue.message, issue.severity)


def _sound(build: Build) -> Workflow:
    if build.mistakes or build.workflow is None:
        raise MalformedWorkflow(listing(build.mistakes))
    return build.workflow


def _unreadable(file: str | None, fault: Unreadable | RecursionError) -> MalformedWorkflow:
    cause = fault if isinstance(fault, Unreadable) else Unreadable(TOO_DEEP)
    return MalformedWorkflow(str(Mistake.in_text(file, cause)))


def _keys_in(path: str) -> Keys:
    return tuple(key or int(index) for key, index in re.findall(r"([^.\[\]]+)|\[(\d{1,9})\]", path))


# Tells a mistake of the author's from an issue that only a stand-in has caused.

_OF_THE_NODE_ALONE = ("capability_", "unknown_input", "missing_input")


class KnockOn:
    def __init__(self, rough: Workflow, lost: Set[str]) -> None:
        """`lost` has the names that went with what was replaced, each with its call's scope."""
        self._lost = lost
        self._nodes = {node.id: node for node in walk(rough.workflow)}
        self._documents = documents(rough)

    def may_explain(self, issue: Issue) -> bool:
        if not self._lost or issue.code.startswith(_OF_THE_NODE_ALONE):
            return False
        if issue.code == "unavailable_reference":  # A stand-in makes nothing sure.
            return True
        path = issue.path or ""
        called = f"{issue.node_id}/" if issue.node_id else ""
        outputs = f"node:{issue.node_id}.workflow.outputs." if called else "outputs."
        if path.startswith(outputs):
            reference = self._documents[called].outputs[path.removeprefix(outputs)]
            return self._reads_lost(called, [reference])
        if issue.node_id is None:
            return not path.startswith("inputs.")
        try:
            return self._reads_lost(scope(issue.node_id), self._nodes[issue.node_id].reads())
        except ValueError:  # A binding that is wrong in itself.
            return False

    def _reads_lost(self, within: str, references: Iterable[str]) -> bool:
        sources = (source for reference in references for source, _ in readings(reference))
        return any(within + source in self._lost for source in sources)


# A folder of workflows, each of which is known by its id.


def read_folder(folder: Path) -> list[WorkflowFile]:
    """Raises `RoboArcError`, with a line for each mistake in any of the files."""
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


# A file of values for a workflow's inputs.


class InputsFile:
    def __init__(self, path: Path) -> None:
        """Raises `RoboArcError`, with a line for each mistake."""
        self.path = path
        try:
            self._top = Position(read_source(path), ())
            faults = list(refused_in(data := self._top.source.data))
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
        return self._top.mistake(None, (name,), issue.message, issue.severity)


# The example workflows that come with the package.

# In a checkout this is a link to examples/workflows; a wheel has the files themselves.
FOLDER = Path(__file__).parent.with_name("example_workflows")


def bundled() -> dict[str, Path]:
    return {path.stem: path.resolve() for path in workflows_in(FOLDER)}
