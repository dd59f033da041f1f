"""What a run asks of the queue, if it is a mission."""

from collections.abc import Sequence

from msgspec import Struct

from roboarc.contracts.workflow import Workflow
from roboarc.preflight.resources import resources_below
from roboarc.reading.submission import Submission
from roboarc.robot.profile import Profile


class Mission(Struct, frozen=True):
    needs: Sequence[str]  # All that some step could use, and all that it holds.
    holds: Sequence[str]  # What it keeps from its start to its end.
    priority: int


class LeftWaiting(Struct, frozen=True):
    """A mission that an earlier host never began. The last of its `events` leaves it paused."""

    run_id: str
    started_at: str
    asked: Submission
    events: list[bytes]


def mission_of(
    workflow: Workflow, profile: Profile, queue: bool, priority: int | None
) -> Mission | None:
    if workflow.workflow_schema_version < 3 and not queue and priority is None:
        return None
    needs = resources_below(workflow.workflow, profile)
    holds = sorted(set(workflow.holds)) if needs and workflow.holds is not None else needs
    return Mission(sorted({*needs, *holds}), holds, priority or 0)
