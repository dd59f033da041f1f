"""What a run was asked to do, read back from its first event."""

from typing import Any, Self

from msgspec import Struct

from roboarc.contracts.base import encode
from roboarc.contracts.events import Event
from roboarc.contracts.workflow import Workflow
from roboarc.reading.workflows import parse_workflow


class Submission(Struct, frozen=True):
    workflow: Workflow
    inputs: dict[str, Any]  # Without those that only repeat a default, which may be long.
    priority: int | None  # None if it was no mission.
    lease_ms: int | None = None

    @classmethod
    def of(cls, started: Event) -> Self:
        """Raises `MalformedWorkflow`."""
        data = started.data
        workflow = parse_workflow(encode(data["workflow"]))
        defaults = {name: encode(spec.default) for name, spec in workflow.inputs.items()}
        inputs = {
            name: value
            for name, value in data["inputs"].items()
            if encode(value) != defaults.get(name)
        }
        return cls(workflow, inputs, data.get("priority"), data.get("lease_ms"))
