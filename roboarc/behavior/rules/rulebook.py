"""A rules file and the rules in force, which a bad version of the file never replaces."""

import os
from pathlib import Path

from roboarc.behavior.rules.file import WorkflowLoader, load_rules
from roboarc.behavior.rules.model import Inhibit, React
from roboarc.contracts.behavior import RulesSummary
from roboarc.errors import RoboArcError
from roboarc.sensing.checks import Declared


class Rulebook:
    """It has the default rules until it is loaded, and while an `optional` file is absent."""

    def __init__(
        self, path: Path, load_workflow: WorkflowLoader, senses: Declared, *, optional: bool
    ) -> None:
        self._path = path
        self._load_workflow = load_workflow
        self._optional = optional
        self._exists = self._ok = False
        self.rules = load_rules(None, load_workflow, senses)

    def load(self) -> None:
        """Read the file afresh. This blocks."""
        self._exists = os.path.lexists(self._path)
        overlay = self._path if self._exists or not self._optional else None
        try:
            self.rules = load_rules(overlay, self._load_workflow, self.rules.senses)
            self._ok = True
        except RoboArcError:
            self._ok = False
            raise

    def summary(self) -> RulesSummary:
        return RulesSummary(
            path=str(self._path.absolute()),
            exists=self._exists,
            ok=self._ok,
            react=self.rules.count(React),
            inhibit=self.rules.count(Inhibit),
            modes=tuple(self.rules.modes),
        )
