"""A type for each event's `data`.

A run emits one of these, and `payload_of` reads one back from an event or a trace. A field that is
at its default is left out of the JSON. A key that is not known here is skipped.

A field of type `object` holds what an adapter or a Python caller gave, which nothing has checked.
"""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple, cast, get_args

from msgspec import Meta, Struct

from roboarc.contracts import tolerant
from roboarc.contracts.base import encode
from roboarc.contracts.events import Event, EventType, Prompt, TraceRecord
from roboarc.contracts.places import Lap, Place, Unfinished
from roboarc.contracts.results import ErrorInfo, State

# Screens compute with these, and a trace is a file that anyone can edit.
Number = Annotated[int, Meta(ge=-(10**15), le=10**15)] | Annotated[float, Meta(ge=-1e15, le=1e15)]

MAKE_WAY = "make_way"  # The reason that a step's cancel request gives.
RESTART = "restart"  # Who has paused a run that was in the queue of a host that crashed.


class Payload(Struct, omit_defaults=True):
    """The `data` of an event of this `type`."""

    type: ClassVar[EventType]


# Events of the whole run


class RunStarted(Payload):
    """Traces of the original RoboArc have only the first four fields."""

    type = "run.started"
    workflow_id: str
    workflow_name: str
    profile_id: str
    state: State
    started_by: object = None
    cleanup_ms: Number | None = None
    inputs: dict[str, Any] | None = None
    workflow: object = None
    """The whole document. It is read back as JSON data, since few readers need its nodes."""
    priority: int | float | None = None
    holds: list[str] | None = None
    lease_ms: int | float | None = None
    interlocks: list[str] | None = None
    """The id of each interlock that the host has."""
    # Of a run that does what another left:
    remainder_of: str | None = None
    place: Place | None = None
    """Where it goes on. None if that is the beginning."""
    unfinished: Unfinished | None = None
    skips: list[Lap] | None = None


class RunChanged(Payload):
    """What the events share that give a run a new `state` before its end."""

    state: State
    requested_by: object = None
    reason: str | None = None


class RunAdmitted(RunChanged):
    type = "run.admitted"


class RunPausing(RunChanged):
    type = "run.pausing"


class RunPaused(RunChanged):
    type = "run.paused"


class RunContinued(RunChanged):
    type = "run.continued"


class RunMadeWay(RunChanged):
    """`requested_by` is the id of the more urgent run."""

    type = "run.made_way"
    checkpoint: str | None = None


class RunCancelRequested(RunChanged):
    type = "run.cancel_requested"


class RunFinished(Payload):
    type = "run.finished"
    state: State
    error: ErrorInfo | None
    output: dict[str, Any] | None = None
    canceled_by: str | None = None


# Events of one execution of a node


class ExecutionKey(NamedTuple):
    """The key of one execution of a node.

    A run starts a key again only if it has gone back to a checkpoint, or if it is that of a
    cleanup's stop capability, which a pause or a halt calls early.
    """

    node_id: str
    laps: tuple[tuple[str, int], ...]
    """The id and the lap of each loop around the node, sorted by id."""


class NodePayload(Payload, kw_only=True):
    """What each event of a node says of the loops around it. Laps count from 1."""

    attempt: int | None = None
    """The lap of the innermost `retry`."""
    iteration: int | None = None
    """The lap of the innermost `repeat` or `for_each`."""
    laps: dict[str, int] | None = None
    """The lap of every loop, by its id. Older traces of version 2 workflows lack it."""

    def execution(self, node_id: str) -> ExecutionKey:
        """Return the key of the execution that this event belongs to."""
        return ExecutionKey(node_id, tuple(sorted((self.laps or {}).items())))


class NodeStarted(NodePayload):
    type = "node.started"
    node_type: str
    state: State
    bound: dict[str, Number | str | None] | None = None
    """The values that `bind` gave to the node's own fields."""
    args: dict[str, Any] | None = None
    """Of a capability or a call."""
    # Of a capability:
    timeout_ms: Number | None = None
    resources: list[str] | None = None
    caveat: str | None = None
    # Of an `ask`:
    prompt_id: str | None = None
    text: str | None = None
    choices: list[str] | None = None
    count: int | None = None
    """How many items a `for_each` has."""
    readings: dict[str, Any] | None = None
    """What the senses of a guard read."""
    branch: Literal["then", "else"] | None = None
    """What an `if` decided, even if it has no `else`. None if it could not decide."""

    def prompt(self, run_id: str, node_id: str) -> Prompt | None:
        """Return the prompt that this node opened, if it is an `ask`."""
        if self.prompt_id is None:
            return None
        return Prompt(self.prompt_id, run_id, node_id, self.text or "", self.choices or [])


class NodeCancelRequested(NodePayload):
    type = "node.cancel_requested"
    state: State
    reason: str


class NodePaused(NodePayload):
    type = "node.paused"
    state: State


class NodeContinued(NodePayload):
    type = "node.continued"
    state: State


class NodeAnswered(NodePayload):
    type = "node.answered"
    prompt_id: str
    answer: str
    answered_by: object


class LapSkipped(NodePayload):
    """Of a loop. `laps` has the lap that it gives up."""

    type = "node.lap_skipped"


class NodeFinished(NodePayload):
    type = "node.finished"
    node_type: str
    state: State
    output: dict[str, Any]
    error: ErrorInfo | None


class CapabilityProgress(NodePayload):
    type = "capability.progress"
    invocation_id: str | None = None
    """None in the copy that the original RoboArc's traces have as telemetry."""
    stage: object = None
    percent: Number | None = None
    source: object = None
    message: object = None
    current: object = None
    total: object = None
    unit: object = None


class LogLine(NodePayload):
    type = "log"
    invocation_id: str | None
    """None if the runtime wrote the line, and not an adapter."""
    level: object
    message: object
    fields: dict[str, Any]


class AdapterRaised(NodePayload):
    type = "error"
    code: str
    message: str
    details: dict[str, Any]


AnyPayload = (
    RunStarted
    | RunAdmitted
    | RunPausing
    | RunPaused
    | RunContinued
    | RunMadeWay
    | RunCancelRequested
    | RunFinished
    | NodeStarted
    | NodeCancelRequested
    | NodePaused
    | NodeContinued
    | NodeAnswered
    | LapSkipped
    | NodeFinished
    | CapabilityProgress
    | LogLine
    | AdapterRaised
)
_BY_TYPE: dict[str, type[AnyPayload]] = {each.type: each for each in get_args(AnyPayload)}


def payload_of(source: Event | TraceRecord) -> AnyPayload | None:
    """Return the typed `data` of an event, or None for a record that is telemetry.

    Raises `msgspec.ValidationError` if it does not fit its type, as in a damaged trace.
    """
    shape = _BY_TYPE.get(source.type if isinstance(source, Event) else source.kind)
    return None if shape is None else cast(AnyPayload, tolerant.convert(source.data, shape))


def prompt_opened_by(event: Event) -> Prompt | None:
    """Return the prompt that an event opens, if it is the start of an `ask`."""
    if event.type == NodeStarted.type and isinstance(started := payload_of(event), NodeStarted):
        return started.prompt(event.run_id, event.node_id or "")
    return None


def encode_event(
    event_id: str, seq: int, run_id: str, node_id: str | None, at: str, payload: Payload
) -> bytes:
    """Return the JSON of an event. The payload is encoded as it is, without a dict between."""
    data: Any = payload
    return encode(Event(1, event_id, seq, run_id, node_id, payload.type, at, data))
