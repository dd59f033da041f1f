"""Errors that are the user's to mend, and so are shown without a traceback."""

from importlib.util import find_spec
from typing import Literal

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


class InQuarantine(Stopped):
    """A mission may not start, because it needs a resource that may be moving."""


class Busy(Stopped):
    """A run that may not wait in the queue cannot start at once."""


class CannotResubmit(RoboArcError):
    """A run cannot be started again, or not until a person says what to do with half-done steps."""


class UnknownRun(RoboArcError):
    """The host has no run of this id."""


class UnknownPrompt(RoboArcError):
    """The host has no prompt of this id."""


class PromptClosed(RoboArcError):
    """The answer is too late: another came first, the time ran out, or the `ask` was cancelled."""


class StopNotConfirmed(RoboArcError):
    """A command failed, and the robot may be moving. It exits 1, since 2 says that nothing ran."""


class StoreError(RoboArcError):
    """The store cannot be used: it is damaged, newer than this RoboArc, or cannot be written."""


class StoreInUse(StoreError):
    """Another host has this store, or this robot."""


Extra = Literal["sim", "notify", "rerun", "fleet"]
MODULES = {
    "sim": ("mujoco", "PIL", "reachy2_sdk"),
    "notify": ("apprise",),
    "rerun": ("rerun",),
    "fleet": ("temporalio",),
}


def require_extra(extra: Extra, *, needed_by: str) -> None:
    """Raise an error that names the install command, if an extra is not installed."""
    if not all(map(find_spec, MODULES[extra])):
        raise RoboArcError(
            f"{needed_by} needs the {extra} extra. "
            f"In a clone of RoboArc, run: pip install '.[{extra}]'"
        )
