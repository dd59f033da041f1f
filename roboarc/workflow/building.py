"""Builds a workflow from a file's data, node by node, and follows its calls.

A node that is wrong is replaced by a placeholder, so that one reading finds every mistake.
"""

import os
from pathlib import Path
from typing import Any

from roboarc.contracts.decoding import Keys, describe, fields_of
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import (
    MAX_CALL_DEPTH,
    MAX_EXPANDED_NODES,
    Node,
    SequenceNode,
    WaitNode,
    Workflow,
    needs,
)
from roboarc.errors import RoboArcError
from roboarc.support.files import MAX_FILE_BYTES, workflows_in
from roboarc.workflow.notation import BadValue, Unreadable, bad_values_in
from roboarc.workflow.outline import (
    DO_FORM,
    SHORT_FORMS_SINCE,
    Draft,
    LimitExceeded,
    holders_of,
    outline,
)
from roboarc.workflow.shapes import MISFIT, Fitter
from roboarc.workflow.source import Mistake, Position, Source, read_source

MAX_MISTAKES = 100
"""The most mistakes in the shape of a file that are shown."""

_VERSION = "workflow_schema_version"
_PLACEHOLDER = WaitNode(id="stand-in", duration_ms=0)


class _GaveUp(Exception):
    """Ends the reading when a limit is passed. The mistake has been noted."""


class Builder:
    """Builds one workflow with all that it calls, and holds the result and the mistakes."""

    def __init__(self, source: Source) -> None:
        self.mistakes: dict[Mistake, None] = {}
        self.positions: dict[str, Position] = {}
        """Where each node is written, by its id in events, and each document, by its scope."""
        self.do_steps: set[str] = set()
        """The ids of the steps that are written with `do`."""
        self.lost: set[str] = set()
        """The names that a replaced node may have given to references, each with its scope."""
        self.called: dict[str, Source | None] = {}
        """Each file that is called, by its path. None if it is missing or cannot be read."""
        self.fitter = Fitter()
        self._nodes = 0
        self._bytes = source.size
        self.workflow: Workflow | None
        """If there are mistakes it has placeholders, and serves only to find more mistakes."""
        try:
            self.workflow = _Document(self, Position(source, ()), None, "").build(source.data, 1)
        except _GaveUp:
            self.workflow = None

    def note(self, mistake: Mistake) -> None:
        if len(self.mistakes) == MAX_MISTAKES:
            more = f"there are over {MAX_MISTAKES} mistakes, and the rest are not shown."
            raise self.give_up(Mistake(mistake.file, mistake.line, "", more))
        self.mistakes[mistake] = None

    def give_up(self, mistake: Mistake) -> _GaveUp:
        """Note a last mistake, and return the exception that ends the reading."""
        self.mistakes[mistake] = None
        return _GaveUp()

    def count(self, nodes: int = 0, size: int = 0) -> str | None:
        """Add to the workflow's size, and return a message if that passes a limit.

        A file counts again each time that it is called.
        """
        self._nodes += nodes
        self._bytes += size
        if self._nodes > MAX_EXPANDED_NODES:
            return f"with its calls expanded, a workflow has at most {MAX_EXPANDED_NODES:,} nodes."
        if size and self._bytes > MAX_FILE_BYTES:
            return f"with its calls expanded, a workflow has at most {MAX_FILE_BYTES:,} bytes."
        return None

    def open(self, path: str) -> Source | None:
        """Read a called file, only once. If that fails, note the mistake and return None."""
        if path not in self.called:
            self.called[path] = None
            try:
                self.called[path] = read_source(path)
            except Unreadable as fault:
                self.note(Mistake.in_text(path, fault))
            except RoboArcError as error:
                self.note(Mistake(path, None, "", str(error).removeprefix(f"{path}: ")))
        return self.called[path]


class _Part:
    """Collects the mistakes in the own keys of one node, or of a document's top level."""

    def __init__(self, builder: Builder, position: Position, node_id: str | None) -> None:
        self._builder = builder
        self._position = position
        self._node_id = node_id
        self.faulty: set[Keys] = set()

    def mistake(self, keys: Keys, cause: str) -> Mistake:
        return self._position.mistake(self._node_id, keys, cause)

    def complain(self, keys: Keys, cause: str) -> None:
        if keys not in self.faulty:
            self.faulty.add(keys)
            self._builder.note(self.mistake(keys, cause))

    def complain_of_bad_values(self, keys: dict[str, Any]) -> None:
        if self._position.source.has_bad_values:
            for at, cause in bad_values_in(keys):
                self.complain(at, cause)

    def fit(self, keys: dict[str, Any], kind: Any) -> Any:
        fitted = self._builder.fitter.fit(keys, kind, self.complain)
        return MISFIT if self.faulty else fitted


class _Document:
    """Builds one document: the workflow itself, or one that it calls."""

    def __init__(
        self, builder: Builder, position: Position, caller: "_Document | None", prefix: str
    ) -> None:
        self._builder = builder
        self._position = position
        self._callers: list[_Document] = [*caller._callers, caller] if caller else []
        self._prefix = prefix
        builder.positions[prefix] = position
        # The latest version that the document needs, what needs it, and where.
        self._needs: tuple[int, str, _Part | None] = (1, "", None)
        self._parts: dict[str, _Part] = {}
        self._unnamed: list[_Part] = []

    def build(self, written: Any, depth: int) -> Workflow | None:
        """Return the document's workflow, or None if too little of it is right."""
        top = _Part(self._builder, self._position, None)
        if not isinstance(written, dict):
            top.complain((), f"a workflow is an object with keys, not {describe(written)}.")
            return None
        if "project_format_version" in written:
            top.complain((), "this is an editor project: use the document under its 'workflow'.")
            return None
        version = written.get(_VERSION, 1)
        if self._builder.fitter.fit(version, fields_of(Workflow)[_VERSION].type, _ignore) is MISFIT:
            cause = (
                f"this RoboArc reads versions 1 to {SHORT_FORMS_SINCE}, not {describe(version)}."
            )
            if isinstance(version, str):
                cause = f"must be a whole number, not the text {describe(version)}."
            top.complain((_VERSION,), version.cause if isinstance(version, BadValue) else cause)
            return None
        keys = dict(written)
        if keys.get("workflow") is not None:
            keys["workflow"] = self._tree(keys["workflow"], depth)
        top.complain_of_bad_values(keys)
        workflow: Workflow = top.fit(keys, Workflow)
        if workflow is not MISFIT:
            self._need(*needs(workflow), top)
        self._check_version(version)
        if version > 1 and keys.get("inputs") and "inputs" in self._parts:
            self._parts["inputs"].complain(
                (), "references use that name for the workflow's inputs."
            )
        return self._partial_workflow(keys, top) if workflow is MISFIT else workflow

    def _tree(self, root: Any, depth: int) -> Node:
        try:
            drafts = outline(root, self._position.inside("workflow"), depth)
        except LimitExceeded as limit:
            mistake = limit.draft.position.mistake(limit.draft.id or "…", (), str(limit))
            raise self._builder.give_up(mistake) from None
        if cause := self._builder.count(nodes=len(drafts)):
            raise self._builder.give_up(self._outermost().mistake(None, (), cause))
        return self._node(drafts[0])

    def _node(self, draft: Draft) -> Node:
        """Build a node and all below it. A wrong node becomes a sequence of its children."""
        part = self._enter(draft)
        keys = {**draft.keys, "id": draft.keys.get("id", draft.id)}
        children = [self._node(child) for child in draft.children]
        built = iter(children)
        for key, holds in holders_of(draft.kind).items():
            value = keys.get(key)
            if isinstance(value, Draft):
                keys[key] = next(built)
            elif holds == "nodes" and isinstance(value, list):
                keys[key] = [next(built) for _ in value]
            elif holds == "document" and draft.kind and value is not None:
                keys[key] = self._call(draft, key, part)
        part.complain_of_bad_values(keys)
        for at, cause in draft.complaints:
            part.complain(at, cause)
        node: Node = part.fit(keys, draft.kind) if draft.kind else MISFIT
        if node is MISFIT:
            # Any of its texts may have been meant as its id, or as the name of a loop's item.
            texts = [value for value in draft.keys.values() if isinstance(value, str)]
            names = [draft.id, *(child.id for child in children), *texts]
            self._builder.lost.update(self._prefix + name for name in names)
            return SequenceNode(id=draft.id, children=children)
        self._need(*needs(node), part)
        return node

    def _enter(self, draft: Draft) -> _Part:
        """Note a node's id, its position and its short form."""
        part = _Part(self._builder, draft.position, draft.id)
        if draft.id in self._parts:
            first = self._parts[draft.id].mistake(("id",), "").line
            other = f" The other is on line {first}." if first else ""
            part.complain(("id",), f"two nodes have this id; rename one.{other}")
        self._parts.setdefault(draft.id, part)
        self._builder.positions[self._prefix + draft.id] = draft.position
        if draft.short_form == DO_FORM:
            self._builder.do_steps.add(self._prefix + draft.id)
        if draft.short_form:
            self._need(SHORT_FORMS_SINCE, draft.short_form, part)
        elif draft.keys and "id" not in draft.keys:
            self._unnamed.append(part)
        return part

    def _call(self, draft: Draft, key: str, part: _Part) -> Workflow:
        """Build the document of a `call`, which is written in place or given by its path."""
        written, position = draft.keys[key], draft.position.inside(key)
        if len(self._callers) == MAX_CALL_DEPTH:
            cause = f"calls are nested more than {MAX_CALL_DEPTH} deep."
            raise self._builder.give_up(part.mistake((key,), cause))
        if isinstance(written, str):
            source = self._open(written, key, part)
            if source is None:
                return _placeholder_workflow(part, key)
            written, position = source.data, Position(source, ())
        called = _Document(self._builder, position, self, f"{self._prefix}{draft.id}/")
        return called.build(written, draft.depth + 1) or _placeholder_workflow(part, key)

    def _open(self, relative: str, key: str, part: _Part) -> Source | None:
        caller = self._position.source.name
        if caller is None:
            cause = "a path is followed only in a file. Give the output of `roboarc bundle FILE`."
            part.complain((key,), cause)
            return None
        path = str(Path(caller).parent / relative)
        # Unlike `Path.is_file`, this raises for no name. A pipe, which could block, is no file.
        if not os.path.isfile(path):  # noqa: PTH113
            self._builder.called[path] = None  # So that a watcher sees the file appear.
            part.complain((key,), f"there is no file {quote(path)}.{_nearest_file(path)}")
            return None
        if cycle := self._cycle_through(path):
            part.complain((key,), f"a workflow cannot call itself: {' -> '.join(cycle)}.")
            return None
        source = self._builder.open(path)
        if source and (limit := self._builder.count(size=source.size)):
            raise self._builder.give_up(self._outermost().mistake(None, (), limit))
        return source

    def _cycle_through(self, path: str) -> list[str]:
        """Return the files of the cycle that a call of `path` would close, if any."""
        files = [*dict.fromkeys(str(each._position.source.name) for each in [*self._callers, self])]
        for start, file in enumerate(files):
            if os.path.realpath(file) == os.path.realpath(path):
                return [*files[start:], path]
        return []

    def _outermost(self) -> Position:
        return [*self._callers, self][0]._position

    def _need(self, version: int, what: str, part: _Part) -> None:
        if version > self._needs[0]:
            self._needs = (version, what, part)

    def _check_version(self, declared: int) -> None:
        """Complain if the document needs a later version than it declares.

        One edit mends that, so only the first use of the latest version is named.
        """
        needed, what, part = self._needs
        if part and needed > declared:
            cause = f'{what} needs version {needed}: set "{_VERSION}": {needed}'
            self._builder.note(part.mistake((), cause))
        if max(needed, declared) < SHORT_FORMS_SINCE:
            cause = f"this key is missing. From version {SHORT_FORMS_SINCE} on, it may be left out."
            for unnamed in self._unnamed:
                unnamed.complain(("id",), cause)

    def _partial_workflow(self, keys: dict[str, Any], top: _Part) -> Workflow | None:
        """Return the workflow without its wrong top-level keys, so that its nodes can be checked.

        Returns None for a called document, and if the robot that it is written for is in doubt.
        """
        wrong = {str(at[0]) for at in top.faulty if at}
        if self._callers or _may_mean("profile_id", wrong):
            return None
        if _may_mean("inputs", wrong):
            self._builder.lost.add("inputs")
        valid = {key: value for key, value in keys.items() if key not in wrong}
        partial = self._builder.fitter.fit(valid | {"id": "rough", "name": "?"}, Workflow, _ignore)
        return None if partial is MISFIT else partial


def _placeholder_workflow(part: _Part, key: str) -> Workflow:
    """Mark a call as wrong, and return a workflow to replace the document that it calls."""
    part.faulty.add((key,))
    return Workflow(id="stand-in", name="?", workflow=_PLACEHOLDER)


def _nearest_file(path: str) -> str:
    folder = Path(path).parent
    files = workflows_in(folder) if os.path.isdir(folder) else []  # noqa: PTH112
    return did_you_mean(Path(path).name, (file.name for file in files))


def _may_mean(key: str, written: set[str]) -> bool:
    """Return whether one of the `written` keys is `key`, or a misspelling of it."""
    return any(did_you_mean(each, [key]) for each in written)


def _ignore(keys: Keys, cause: str) -> None:
    pass
