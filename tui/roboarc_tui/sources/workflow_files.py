"""Keeps the workflows on offer true to the files on disk and to the robot."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import trio

from roboarc.client import Client, Refused
from roboarc.contracts.reports import Issue
from roboarc.contracts.run_view import RunView
from roboarc.contracts.trace import TraceRecord
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError
from roboarc_tui.model.runs import Tree
from roboarc_tui.model.workflows import Offer

Stamp = tuple[int, int] | None


@dataclass
class WorkflowFiles:
    places: Sequence[Path]
    """Files, and folders of them."""
    load: Callable[[Path], Workflow]
    only_runnable: bool = False
    _known: dict[Path, tuple[Stamp, Offer]] = field(default_factory=dict)

    def paths(self) -> list[Path]:
        return [path for place in self.places for path in _files_at(place)]

    async def offers(self, client: Client) -> list[Offer]:
        stamps = await trio.to_thread.run_sync(self._stamps, abandon_on_cancel=True)
        self._known = {path: known for path, known in self._known.items() if path in stamps}
        offers = [await self._offer(path, stamp, client) for path, stamp in stamps.items()]
        return [offer for offer in offers if not (self.only_runnable and offer.reasons)]

    async def current(self, path: Path, client: Client) -> Offer:
        """The file as it is now, even if it was saved a moment ago."""
        return await self._offer(path, _stamp(path), client)

    def forget(self) -> None:
        """The robot may be another one now."""
        self._known.clear()

    def _stamps(self) -> dict[Path, Stamp]:
        return {path: _stamp(path) for path in self.paths()}

    async def _offer(self, path: Path, stamp: Stamp, client: Client) -> Offer:
        known = self._known.get(path)
        if known is None or known[0] != stamp:
            known = self._known[path] = (stamp, await self._check(path, client))
        return known[1]

    async def _check(self, path: Path, client: Client) -> Offer:
        try:
            workflow = await trio.to_thread.run_sync(self.load, path, abandon_on_cancel=True)
        except RoboArcError as error:
            return Offer(path, None, reasons=[str(error).removeprefix(f"{path}: ")])
        try:
            issues = (await client.validate(workflow)).issues
        except Refused as error:
            reasons = [str(error)]
        else:
            reasons = [reason_of(issue) for issue in issues if not _form_will_ask(issue)]
        return Offer(path, workflow, _preview(workflow), reasons)


def reason_of(issue: Issue) -> str:
    return f"{issue.node_id}: {issue.message}" if issue.node_id else issue.message


def _form_will_ask(issue: Issue) -> bool:
    return issue.code == "missing_input" and issue.node_id is None


def _files_at(place: Path) -> Iterator[Path]:
    if place.is_dir():
        yield from sorted(place.glob("[!.]*.json"))
    else:
        yield place


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _preview(workflow: Workflow) -> Tree:
    """The tree of a run that has started no node."""
    tree = Tree(RunView(workflow.id))
    data = {"workflow": msgspec.to_builtins(workflow)}
    tree.apply(TraceRecord(data, None, "run.started", None, workflow.id, "1970-01-01T00:00:00Z"))
    return tree
