"""Errors that are the user's to mend, and so are shown without a traceback."""

from roboarc.contracts.reports import ValidationReport


class RoboArcError(Exception):
    """Says what is wrong, where, and what to do about it."""


class MalformedWorkflow(RoboArcError):
    """The text is not a workflow document."""


class InvalidWorkflow(RoboArcError):
    """The workflow is well formed, but this robot cannot run it."""

    def __init__(self, report: ValidationReport) -> None:
        super().__init__("; ".join(f"{issue.path}: {issue.message}" for issue in report.issues))
        self.report = report


class Stopped(RoboArcError):
    """Nothing may start: a stop-all is latched, or the host is shutting down."""
