"""Turns a file or a request's body into a workflow, or says everywhere and why it is not one."""

import re
from collections.abc import Callable
from os import PathLike, fspath
from pathlib import Path

from roboarc.contracts.reports import Issue
from roboarc.contracts.workflow import Workflow
from roboarc.errors import MalformedWorkflow
from roboarc.files import MAX_FILE_BYTES
from roboarc.reading.building import Build
from roboarc.reading.knock_on import KnockOn
from roboarc.reading.mistakes import Mistake, Place, listing
from roboarc.reading.notation import Keys, Unreadable
from roboarc.reading.outline import TOO_DEEP
from roboarc.reading.source import json_source, read_source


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
            self._top = Place(read_source(path), ())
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
