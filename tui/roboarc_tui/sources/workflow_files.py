"""Keeps the workflows on offer true to the files on disk and to the robot."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import trio

from roboarc.client import Client, Refused
from roboarc.client.connection import is_busy
from roboarc.contracts.reports import Issue
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError
from roboarc.support.files import workflows_in
from roboarc.view.run import RunView
from roboarc.workflow.files import WorkflowFile
from roboarc_tui.model.dashboard import Offer
from roboarc_tui.model.runs import Tree

Stamp = tuple[int, int] | None
Stamps = dict[Path, Stamp]


@dataclass
class WorkflowFiles:
    roots: Sequence[Path]
    """Files, and folders of them."""
    only_runnable: bool = False
    _known: dict[Path, tuple[Stamps, Offer]] = field(default_factory=dict)

    def paths(self) -> list[Path]:
        return [path for root in self.roots for path in _files_at(root)]

    async def offers(self, client: Client) -> list[Offer]:
        paths = await trio.to_thread.run_sync(self.paths, abandon_on_cancel=True)
        self._known = {path: known for path, known in self._known.items() if path in paths}
        offers = [await self.current(path, client) for path in paths]
        return [offer for offer in offers if not (self.only_runnable and offer.reasons)]

    async def current(self, path: Path, client: Client) -> Offer:
        """The file and those that it calls as they are now, even if saved a moment ago."""
        stamps, offer = self._known.get(path, ({}, None))
        now = await trio.to_thread.run_sync(_stamps, [path, *stamps], abandon_on_cancel=True)
        if offer is None or now != stamps:
            paths, offer = await trio.to_thread.run_sync(_read, path, abandon_on_cancel=True)
            offer = await _checked(offer, client)
            # A file that was not stamped before it was read is read once more, next time.
            self._known[path] = ({each: now.get(each) for each in paths}, offer)
        return offer

    def forget(self) -> None:
        """The robot may be another one now."""
        self._known.clear()


def _read(path: Path) -> tuple[list[Path], Offer]:
    paths = [path]
    try:
        file = WorkflowFile(path)
        paths = file.paths
        return paths, Offer(path, file.workflow)
    except RoboArcError as error:
        lines = str(error).split("\n")
        reasons = [line.removeprefix(f"{path.parent}{os.sep}") for line in lines]
        return paths, Offer(path, None, reasons=reasons)


async def _checked(offer: Offer, client: Client) -> Offer:
    if (workflow := offer.workflow) is None:
        return offer
    try:
        issues = (await client.validate(workflow)).issues
    except Refused as error:
        if is_busy(error):
            raise
        reasons = [str(error)]
    else:
        errors = (issue for issue in issues if issue.severity == "error")
        reasons = [reason_of(issue) for issue in errors if not _form_will_ask(issue)]
    return Offer(offer.path, workflow, _preview(workflow), reasons)


def reason_of(issue: Issue) -> str:
    return f"{issue.node_id}: {issue.message}" if issue.node_id else issue.message


def _form_will_ask(issue: Issue) -> bool:
    return issue.code == "missing_input" and issue.node_id is None


def _files_at(root: Path) -> Iterator[Path]:
    if root.is_dir():
        yield from workflows_in(root)
    else:
        yield root


def _stamps(paths: Sequence[Path]) -> Stamps:
    return {path: _stamp(path) for path in paths}


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size


def _preview(workflow: Workflow) -> Tree:
    """The tree of a run that has started no node."""
    tree = Tree(RunView(workflow.id))
    tree.view.show(workflow)
    return tree
