"""The workflows that a host offers by id: the reading of their folder, and their routes."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import trio

from roboarc.bridge.rule_runs import load_rule_workflow
from roboarc.contracts.api import Library, LibraryEntry
from roboarc.contracts.base import encode
from roboarc.contracts.reports import ValidationReport
from roboarc.contracts.text import clip, did_you_mean, quote
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError
from roboarc.host import Host
from roboarc.robot.profile import Profile
from roboarc.service.routes.routing import Refusal, Route, RouteRequest
from roboarc.support.stop_signal import StopSignal
from roboarc.support.tasks import in_a_polite_thread
from roboarc.view.mission import as_outline
from roboarc.view.phrases import titles_of
from roboarc.workflow.files import WorkflowFile, read_folder
from roboarc.workflow.input_limits import input_limits
from roboarc.workflow.source import listing
from roboarc.workflow.validate import validate
from roboarc.workflow.values import without_defaults

KEPT = "the last good library stays in force"


class Edition(NamedTuple):
    """A folder's workflows as they were at one reading. Each mapping is by the workflow's id."""

    documents: Mapping[str, bytes] = {}
    unfit: Mapping[str, str] = {}
    """Why this robot cannot run some of them, with a line for each mistake."""
    listing: bytes = encode(Library([]))
    idle: Workflow | None = None


class WorkflowFolder:
    """The folder of `serve --workflows`, and the `edition` of it that is in force.

    It is read as it is made. Raises `RoboArcError`, as `read` does.
    """

    def __init__(self, path: Path, profile: Profile, settings: Any, idle_id: str | None) -> None:
        self.load_for_a_rule = partial(load_rule_workflow, profile, settings)
        self._validate = partial(validate, profile=profile, settings=settings)
        self._titles = titles_of(profile.manifests)
        self._profile = profile
        self._path = path
        self._idle_id = idle_id
        self.edition = self.read()
        self.closing = StopSignal()
        """Gives up any reload, which could hang on a file."""

    def read(self) -> Edition:
        """Read the files, which blocks. Raises `RoboArcError` for a malformed one, or `--idle`."""
        files = {file.workflow.id: file for file in read_folder(self._path)}
        reports = {name: self._validate(file.workflow) for name, file in files.items()}
        entries = [self._entry(file.workflow, reports[name]) for name, file in files.items()]
        return Edition(
            documents={name: encode(file.workflow) for name, file in files.items()},
            unfit={name: _errors(files[name], it) for name, it in reports.items() if not it.valid},
            listing=encode(Library(entries)),
            idle=None if self._idle_id is None else self._find_idle(self._idle_id, files),
        )

    def idle_workflow(self) -> Workflow:
        assert self.edition.idle
        return self.edition.idle

    def _entry(self, workflow: Workflow, report: ValidationReport) -> LibraryEntry:
        """Return a workflow's entry. It is valid if other inputs than its defaults could run."""
        is_valid = report.valid or self._validate(without_defaults(workflow)).valid
        return LibraryEntry(
            id=workflow.id,
            name=workflow.name,
            description=workflow.description,
            inputs=workflow.inputs,
            outputs=list(workflow.outputs),
            valid=is_valid,
            issues=report.issues,
            outline=as_outline(workflow, self._titles) if is_valid else (),
            limits=input_limits(workflow, self._profile) if is_valid else {},
        )

    def _find_idle(self, name: str, files: Mapping[str, WorkflowFile]) -> Workflow:
        """Return the workflow for `--idle`. Refuse one that this robot cannot run as it is."""
        if (file := files.get(name)) is None:
            hint = did_you_mean(name, files) or f" It has {', '.join(map(quote, files))}."
            raise RoboArcError(f"--idle: the library has no workflow {quote(name)}.{hint}")
        if errors := _errors(file, self._validate(file.workflow, inputs={})):
            why = f"--idle: this robot must be able to run {quote(name)}, with no input given."
            raise RoboArcError(f"{why}\n{errors}")
        return file.workflow


class LibraryRoutes:
    """Lists a host's library, reloads it, and gives its documents. Only a reload opens a file."""

    def __init__(self, host: Host, folder: WorkflowFolder | None) -> None:
        self._host = host
        self._folder = folder
        self._last_documents = dict(self._edition.documents)  # Of withdrawn workflows too.
        self._reloading = trio.Lock()
        self._news = host.log.stream(limit=1)
        for name, errors in self._edition.unfit.items():
            host.log.notify(f"this robot cannot run {name!r}: {errors.splitlines()[0]}")

    @property
    def _edition(self) -> Edition:
        return self._folder.edition if self._folder else Edition()

    def routes(self) -> list[Route]:
        return [
            Route(
                "GET",
                "/workflows",
                lambda _: self._edition.listing,
                "Lists the library: the workflows that can be started by their id.",
                Library,
            ),
            Route(
                "GET",
                "/workflows/<workflow_id>",
                self._document,
                "Returns one workflow of the library.",
                Workflow,
                refusals=(404,),
            ),
            Route(
                "POST",
                "/workflows/reload",
                self._reload,
                "Reads the library's files again. If one is bad, nothing changes, and the reply"
                " is a 422 that names the file and its line.",
                Library,
                refusals=(409, 422, 503),
            ),
        ]

    def has(self, workflow: Workflow) -> bool:
        """Return whether the library has this very document, and not only its id."""
        return self._edition.documents.get(workflow.id) == encode(workflow)

    def last_document(self, workflow_id: str) -> bytes:
        """Return the latest JSON that this id has had. Raise a 404 if it never had any.

        So the retry of a start finds its run, though a reload has withdrawn the workflow since.
        """
        if workflow_id not in self._last_documents:
            self.check_offered(workflow_id)
        return self._last_documents[workflow_id]

    def check_offered(self, workflow_id: str) -> None:
        """Raise a 404 unless the library has a workflow with this id."""
        if workflow_id in (offered := self._edition.documents):
            return
        some = clip(", ".join(sorted(offered)), 200)
        hint = did_you_mean(workflow_id, offered) or f" It has {some}."
        if not offered:
            hint = " This host offers none: start it with --workflows DIR."
        raise Refusal(404, f"there is no workflow {quote(workflow_id)}.{hint}")

    def _document(self, request: RouteRequest) -> bytes:
        self.check_offered(workflow_id := request.path["workflow_id"])
        return self._edition.documents[workflow_id]

    async def _reload(self, request: RouteRequest) -> bytes:
        """Put the files in force, with those that rules start: all of them at once, or none."""
        host, folder = self._host, self._folder
        if folder is None:
            raise Refusal(409, "this host has no library: start it with --workflows DIR.")
        async with self._reloading:
            # The client may give up on a large library, so only the host's exit ends this.
            with trio.CancelScope(shield=True), folder.closing.move_on() as reading:
                try:
                    edition = await in_a_polite_thread(folder.read, may_hang=True)
                    _refuse_newly_unfit(folder.edition, edition)
                    if host.engine:
                        await host.engine.reload_workflows(folder.load_for_a_rule)
                except RoboArcError as error:
                    host.log.notify(f"{KEPT}: {str(error).splitlines()[0]}")
                    raise Refusal(422, f"{error}\n{KEPT}") from None
                folder.edition = edition
                self._last_documents.update(edition.documents)
            if reading.cancelled_caught:
                raise Refusal(503, f"the host is closing: {KEPT}")
        self._news.append("library", b"{}")
        host.log.notify(f"the library was reloaded by {request.who}")
        return edition.listing


def _refuse_newly_unfit(old: Edition, new: Edition) -> None:
    """Raise for workflows that this robot cannot run, unless the host began with them so."""
    if errors := [lines for name, lines in new.unfit.items() if name not in old.unfit]:
        raise RoboArcError("\n".join(errors))


def _errors(file: WorkflowFile, report: ValidationReport) -> str:
    return listing(file.locate(issue) for issue in report.issues if issue.severity == "error")
