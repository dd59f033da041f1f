"""The rules in force, which a bad file never replaces."""

from pathlib import Path

from roboarc.behavior.rules import Inhibit, React, RuleSet
from roboarc.behavior.rules_file import WorkflowLoader, load_rules
from roboarc.contracts.behavior import RulesSummary
from roboarc.errors import RoboArcError


class Rulebook:
    def __init__(self, path: Path | None, optional: bool, load_workflow: WorkflowLoader) -> None:
        """Reads nothing yet. Until `load`, an optional file stands for the default rules."""
        self._path = path
        self._optional = optional
        self._load_workflow = load_workflow
        self._exists = False
        self._ok = True
        self.rules = load_rules(None, load_workflow) if optional else RuleSet()

    def load(self) -> None:
        """Read the file afresh. This blocks."""
        if self._path is None:
            raise RoboArcError("This host was started without --rules, so it has none to reload.")
        self._exists, self._ok = self._path.exists(), False
        overlay = None if self._optional and not self._exists else self._path
        self.rules, self._ok = load_rules(overlay, self._load_workflow), True

    def summary(self) -> RulesSummary:
        return RulesSummary(
            path=str(self._path) if self._path else None,
            exists=self._exists,
            ok=self._ok,
            react=self.rules.count(React),
            inhibit=self.rules.count(Inhibit),
            modes=tuple(self.rules.modes),
        )
