"""The workflows that a host offers by id. They are read once, so no request opens a file."""

from collections.abc import Sequence

from roboarc.contracts.api import Library, LibraryEntry
from roboarc.contracts.base import encode
from roboarc.contracts.text import did_you_mean, quote
from roboarc.host import Host
from roboarc.service.routing import Refusal, Route
from roboarc.workflow.files import WorkflowFile


class LibraryRoutes:
    def __init__(self, host: Host, files: Sequence[WorkflowFile]) -> None:
        self._documents = {file.workflow.id: encode(file.workflow) for file in files}
        self._listing = encode(Library([_entry(host, file) for file in files]))

    def routes(self) -> list[Route]:
        summary = "The workflows that can be started by id, with their inputs"
        return [Route("GET", "/workflows", lambda _: self._listing, summary, Library)]

    def document(self, workflow_id: str) -> bytes:
        if workflow_id in self._documents:
            return self._documents[workflow_id]
        hint = did_you_mean(workflow_id, self._documents) or " GET /workflows lists them."
        if not self._documents:
            hint = " This host offers none: start it with --workflows DIR."
        raise Refusal(404, f"there is no workflow {quote(workflow_id)}.{hint}")


def _entry(host: Host, file: WorkflowFile) -> LibraryEntry:
    workflow = file.workflow
    report = host.runtime.validate(workflow)
    if not report.valid:
        first = next(issue for issue in report.issues if issue.severity == "error")
        host.log.notify(f"this robot cannot run {workflow.id!r}: {file.locate(first)}")
    return LibraryEntry(
        id=workflow.id,
        name=workflow.name,
        description=workflow.description,
        inputs=workflow.inputs,
        outputs=list(workflow.outputs),
        valid=report.valid,
        issues=report.issues,
    )
