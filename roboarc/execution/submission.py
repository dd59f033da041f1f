"""A request to run a workflow, and the queue entry that is made from it."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from msgspec import Struct, ValidationError

from roboarc.arbiter import QueueEntry
from roboarc.contracts.base import encode
from roboarc.contracts.events import Event
from roboarc.contracts.payloads import RunStarted, payload_of
from roboarc.contracts.places import Lap, Place, Unfinished
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError
from roboarc.execution.journal import StoredEntries
from roboarc.robot.profile import Profile
from roboarc.workflow.files import parse_workflow
from roboarc.workflow.resources import resources_below


class Submission(Struct, frozen=True, kw_only=True):
    """A request to run a workflow."""

    workflow: Workflow
    inputs: Mapping[str, Any]
    started_by: str
    lease_ms: float | None = None
    queue: bool = True
    """Whether the run may wait. If not, it is refused unless it can start at once."""
    priority: float | None = None
    """Without one: the workflow's."""
    by_rule: bool = False
    """Whether a rule asks. Its run waits out a standstill, where a person's run lifts it."""
    interlocks: Sequence[str] = ()
    """Those that an earlier host had for this job. No host that lacks one goes on with it."""
    # For a run that does what another left, as in `RunStarted`:
    remainder_of: str | None = None
    place: Place | None = None
    unfinished: Unfinished | None = None
    skips: Sequence[Lap] = ()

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
            priority=started.priority,
            interlocks=started.interlocks or (),
            remainder_of=started.remainder_of,
            place=started.place,
            unfinished=started.unfinished,
            skips=started.skips or (),
        )

    def missing_interlock(self, profile: Profile) -> str | None:
        """Return a message if the profile lacks an interlock that this job has had."""
        has = {each.id for each in profile.interlocks}
        if (name := next((each for each in self.interlocks if each not in has), None)) is None:
            return None
        return (
            f"it was started under the interlock {name!r}, which this host lacks."
            " Give the host the same --profile-config."
        )

    def queue_entry(self, run_id: str, profile: Profile | None) -> QueueEntry:
        """Return the run's entry in the queue. Give a profile only if it can run the workflow."""
        workflow = self.workflow
        needs = resources_below(workflow.workflow, profile) if profile else []
        holds = sorted(set(workflow.holds)) if needs and workflow.holds is not None else needs
        priority = workflow.priority if self.priority is None else self.priority
        return QueueEntry(run_id, holds, sorted({*needs, *holds}), priority or 0, self.by_rule)


class WaitingRun(Struct, frozen=True, kw_only=True):
    """A run that an earlier host left paused in its queue."""

    run_id: str
    started_at: str
    submission: Submission
    """If the run has made way, this has the place to which it comes back."""
    entries: StoredEntries
    has_made_way: bool
    unfit: str | None
    """Why this host's robot cannot run it, if that is so."""
