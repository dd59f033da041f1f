"""A request to run a workflow, and the queue entry that is made from it."""

from collections.abc import Mapping
from typing import Any, Self

from msgspec import Struct, ValidationError

from roboarc.arbiter import QueueEntry
from roboarc.contracts.base import encode
from roboarc.contracts.events import Event
from roboarc.contracts.payloads import RunStarted, payload_of
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError
from roboarc.robot.profile import Profile
from roboarc.workflow.files import parse_workflow
from roboarc.workflow.resources import resources_below


class Submission(Struct, frozen=True, kw_only=True):
    """A request to run a workflow."""

    workflow: Workflow
    inputs: Mapping[str, Any]
    started_by: str
    lease_ms: float | None = None
    queue: bool = False
    priority: float | None = None
    by_rule: bool = False
    """Whether a rule asks. Its run waits out a standstill, where a person's run lifts it."""

    @classmethod
    def of(cls, event: Event) -> Self:
        """Read the request back from a `run.started` event. Raises `RoboArcError`.

        Inputs that only repeat their default are left out, since a default may be long.
        """
        try:
            started = payload_of(event)
        except ValidationError as error:
            raise RoboArcError(f"the start of {event.run_id} cannot be read: {error}") from None
        assert isinstance(started, RunStarted)
        workflow = parse_workflow(encode(started.workflow))
        defaults = {name: encode(spec.default) for name, spec in workflow.inputs.items()}
        given = (started.inputs or {}).items()
        return cls(
            workflow=workflow,
            inputs={name: value for name, value in given if encode(value) != defaults.get(name)},
            started_by=str(started.started_by),
            lease_ms=started.lease_ms,
            queue=started.priority is not None,
            priority=started.priority,
        )

    def queue_entry(self, run_id: str, profile: Profile) -> QueueEntry:
        """Return the run's entry in the queue. The workflow must be valid for the profile."""
        workflow = self.workflow
        needs = resources_below(workflow.workflow, profile)
        if workflow.workflow_schema_version < 3 and not self.queue and self.priority is None:
            return QueueEntry(run_id, [], needs, is_mission=False, by_rule=self.by_rule)
        holds = sorted(set(workflow.holds)) if needs and workflow.holds is not None else needs
        needs = sorted({*needs, *holds})
        return QueueEntry(run_id, holds, needs, priority=self.priority or 0, by_rule=self.by_rule)


class WaitingRun(Struct, frozen=True):
    """A mission that an earlier host left in its queue. The last of its `events` pauses it."""

    run_id: str
    started_at: str
    submission: Submission
    events: list[bytes]
