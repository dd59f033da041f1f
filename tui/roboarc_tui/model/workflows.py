"""The workflow files on offer."""

from dataclasses import dataclass, field
from pathlib import Path

from roboarc.contracts.workflow import Workflow
from roboarc_tui.model.runs import Tree


@dataclass
class Offer:
    path: Path
    workflow: Workflow | None  # None if the file is not a workflow.
    preview: Tree | None = None
    reasons: list[str] = field(default_factory=list)  # Why this robot cannot run it.

    @property
    def name(self) -> str:
        return self.workflow.name if self.workflow else self.path.name


class Offers:
    def __init__(self) -> None:
        self.listed: list[Offer] = []
        self.picked: Path | None = None
        self.looked = False

    @property
    def cursor(self) -> int:
        return next((at for at, offer in enumerate(self.listed) if offer.path == self.picked), 0)

    @property
    def selected(self) -> Offer | None:
        return self.listed[self.cursor] if self.listed else None

    def replace(self, offers: list[Offer]) -> None:
        # Pin the choice, so that a file which appears above it is not what the next key starts.
        self.listed, self.looked = offers, True
        self.picked = self.selected.path if self.selected else None
