"""The workflows that the dashboard offers to start: files, and those of the host's library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.workflow import Workflow
from roboarc.view.run import RunView
from roboarc_tui.model.runs import Tree

Origin = Path | str
"""The path of a file, or an id in the host's library."""


@dataclass
class Offer:
    """One listed workflow."""

    origin: Origin
    name: str
    workflow_id: str = ""
    inputs: Mapping[str, ValueSpec] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)  # Why this robot cannot run it.
    preview: Tree | None = None

    @property
    def workflow(self) -> Workflow | None:
        """The document. None if the file is not a workflow, or the host has yet to give it."""
        return self.preview.view.workflow if self.preview else None

    def show(self, workflow: Workflow) -> None:
        """Take the document, and make its tree with no node started."""
        self.preview = Tree(RunView(workflow.id))
        self.preview.view.show(workflow)


class Offers:
    """The listed workflows, and which one is selected."""

    def __init__(self) -> None:
        self.listed: list[Offer] = []
        self.picked: Origin | None = None
        self.looked = False
        self.library_changes = 0  # How often the host's library may have changed.

    @property
    def cursor(self) -> int:
        return next((at for at, it in enumerate(self.listed) if it.origin == self.picked), 0)

    @property
    def selected(self) -> Offer | None:
        """The selected workflow. If it is withdrawn, no other takes its place by itself."""
        return next((offer for offer in self.listed if offer.origin == self.picked), None)

    def replace(self, offers: list[Offer]) -> None:
        # Pin the choice, so that one which appears above it is not what the next key starts.
        self.listed, self.looked = offers, True
        if self.picked is None and offers:
            self.picked = offers[0].origin
