"""Lists the workflow files, and checks each with the host whenever it changes on disk."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import trio
from msgspec.structs import replace

from roboarc.client import Client, Refused
from roboarc.client.connection import is_busy
from roboarc.contracts.reports import Issue
from roboarc.errors import RoboArcError
from roboarc.support.files import workflows_in
from roboarc.workflow.files import WorkflowFile
from roboarc.workflow.values import without_defaults
from roboarc_tui.model.offers import Offer
from roboarc_tui.model.runs import short_name
from roboarc_tui.sources.library import reasons_in

Stamp = tuple[int, int] | None
Stamps = dict[Path, Stamp]


@dataclass
class WorkflowFiles:
    roots: Sequence[Path]
    """Workflow files, and folders of them."""
    are_examples: bool = False
    """If so, only those that the robot can run are listed, and only if the host has no library."""
    _known: dict[Path, tuple[Stamps, Offer]] = field(default_factory=dict)

    def paths(self) -> list[Path]:
        return [path for root in self.roots for path in _files_at(root)]

    async def offers(self, client: Client) -> list[Offer]:
        """Return an up-to-date offer for each file."""
        paths = await trio.to_thread.run_sync(self.paths, abandon_on_cancel=True)
        self._known = {path: known for path, known in self._known.items() if path in paths}
        offers = [await self.current(path, client) for path in paths]
        return [offer for offer in offers if not (self.are_examples and offer.reasons)]

    async def current(self, path: Path, client: Client) -> Offer:
        """Return a file's offer. Read it again if it, or a file that it calls, has changed."""
        stamps, offer = self._known.get(path, ({}, None))
        now = await trio.to_thread.run_sync(_stamps, [path, *stamps], abandon_on_cancel=True)
        if offer is None or now != stamps:
            paths, offer = await trio.to_thread.run_sync(_read, path, abandon_on_cancel=True)
            offer.reasons = offer.reasons or await _refusals(offer, client)
            # A file that was not stamped before it was read is read once more, next time.
            self._known[path] = ({each: now.get(each) for each in paths}, offer)
        return offer

    def forget(self) -> None:
        """Forget what the host said of each file, since a new host may have another robot."""
        self._known.clear()


def _read(path: Path) -> tuple[list[Path], Offer]:
    """Return the paths of a file and of those that it calls, and its unchecked offer."""
    paths = [path]
    try:
        file = WorkflowFile(path)
        paths = file.paths  # Those are watched even if the next line fails.
        workflow = file.workflow
    except RoboArcError as error:
        lines = str(error).split("\n")
        reasons = [line.removeprefix(f"{path.parent}{os.sep}") for line in lines]
        return paths, Offer(path, path.name, reasons=reasons)
    offer = Offer(path, workflow.name, workflow.id, workflow.inputs)
    offer.show(workflow)
    return paths, offer


async def _refusals(offer: Offer, client: Client) -> list[str]:
    """Return why the host would refuse a workflow, whatever inputs it were given."""
    assert offer.workflow is not None
    try:
        issues = (await client.validate(without_defaults(offer.workflow))).issues
    except Refused as error:
        if is_busy(error):
            raise
        return [str(error)]
    return reasons_in(_with_its_step(it, offer) for it in issues if not _form_will_ask(it))


def _with_its_step(issue: Issue, offer: Offer) -> Issue:
    view = offer.preview.view.nodes.get(issue.node_id or "") if offer.preview else None
    return replace(issue, message=f"{short_name(view, {})}: {issue.message}") if view else issue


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
