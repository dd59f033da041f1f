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
    """The host has accepted the run. This is always its first event.

    Traces of the original RoboArc have only the first four keys.
    """

    type = "run.started"
    workflow_id: str
    """The workflow's id."""
    workflow_name: str
    """The workflow's name."""
    profile_id: str
    """The robot's profile."""
    state: State
    """The state in which the run begins."""
    started_by: object = None
    """Who or what started it."""
    cleanup_ms: Number | None = None
    """The cleanup deadline, which is how long a step may take to stop."""
    inputs: dict[str, Any] | None = None
    """The run's inputs."""
    workflow: object = None
    """The whole document, as JSON data."""
    priority: int | float | None = None
    """The run's priority in the queue."""
    holds: list[str] | None = None
    """The resources that the run keeps from other runs."""
    lease_ms: int | float | None = None
    """How often the run must be renewed, if it has a lease."""
    interlocks: list[str] | None = None
    """The id of each interlock that the host has."""
    remainder_of: str | None = None
    """The earlier run, if this run does what that one left."""
    place: Place | None = None
    """The checkpoint at which such a run goes on. It is left out if that is the beginning."""
    unfinished: Unfinished | None = None
    """What a person chose for steps of the earlier run that may be half done."""
    skips: list[Lap] | None = None
    """The laps that a person has given up."""


class RunChanged(Payload):
    """What the events share that give a run a new `state` before its end."""

    state: State
    """The run's new state."""
    requested_by: object = None
    """Who or what asked for this, if anything did."""
    reason: str | None = None
    """Why it happened, if the host gives a reason."""


class RunAdmitted(RunChanged):
    """The run has left the queue, and is running. A run that never waits has no such event."""

    type = "run.admitted"


class RunPausing(RunChanged):
    """A pause has been asked for, and the run's steps have yet to stop or to end."""

    type = "run.pausing"


class RunPaused(RunChanged):
    """The run stands still until someone continues it."""

    type = "run.paused"


class RunContinued(RunChanged):
    """Someone has let the paused run go on."""

    type = "run.continued"


class RunMadeWay(RunChanged):
    """The run has made way for a more urgent one, whose id is `requested_by`, and is queued again.

    The nodes that it leaves then finish as `canceled`. They start again after `run.admitted`, with
    the same laps.
    """

    type = "run.made_way"
    checkpoint: str | None = None
    """The checkpoint at which the run will go on."""


class RunCancelRequested(RunChanged):
    """The run has been asked to stop. The robot may still be moving."""

    type = "run.cancel_requested"


class RunFinished(Payload):
    """The run has ended. This is always its last event."""

    type = "run.finished"
    state: State
    """How it ended."""
    error: ErrorInfo | None
    """Why it did not succeed."""
    output: dict[str, Any] | None = None
    """The workflow's outputs, if it declares any."""
    canceled_by: str | None = None
    """Who or what asked it to stop, if anything did."""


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
    """Each event of a node has these keys, if the node is in a loop. Laps count from 1."""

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
    """A node has begun."""

    type = "node.started"
    node_type: str
    """The node's type, such as `capability`."""
    state: State
    """The node's new state."""
    bound: dict[str, Number | str | None] | None = None
    """The values that `bind` gave to the node's own fields."""
    args: dict[str, Any] | None = None
    """The arguments of a step or of a `call`."""
    timeout_ms: Number | None = None
    """A step's deadline."""
    resources: list[str] | None = None
    """The resources that a step needs."""
    caveat: str | None = None
    """What is not known about how a step stops, if its capability says so."""
    prompt_id: str | None = None
    """The id of the prompt that an `ask` opens."""
    text: str | None = None
    """The question of an `ask`."""
    choices: list[str] | None = None
    """The choices of an `ask`."""
    count: int | None = None
    """How many items a `for_each` has."""
    readings: dict[str, Any] | None = None
    """What the senses of a guard read."""
    branch: Literal["then", "else"] | None = None
    """What an `if` decided, even if it has no `else`. It is left out if it could not decide."""

    def prompt(self, run_id: str, node_id: str) -> Prompt | None:
        """Return the prompt that this node opened, if it is an `ask`."""
        if self.prompt_id is None:
            return None
        return Prompt(self.prompt_id, run_id, node_id, self.text or "", self.choices or [])


class NodeCancelRequested(NodePayload):
    """A node has been asked to stop. The robot may still be moving."""

    type = "node.cancel_requested"
    state: State
    """The node's new state."""
    reason: str
    """Why. It is `run_cancel`, `timeout`, `sibling_ended`, `pause`, `make_way`, `stop_capability`,
    `cleanup_timeout` or `deadline of NODE`."""


class NodePaused(NodePayload):
    """A step has been stopped for a pause."""

    type = "node.paused"
    state: State
    """The node's new state."""


class NodeContinued(NodePayload):
    """A step that was stopped for a pause is called again."""

    type = "node.continued"
    state: State
    """The node's new state."""


class NodeAnswered(NodePayload):
    """A person has answered an `ask`."""

    type = "node.answered"
    prompt_id: str
    """The prompt's id."""
    answer: str
    """The choice."""
    answered_by: object
    """Where the answer came from, such as `page at 10.0.0.7`."""


class LapSkipped(NodePayload):
    """A loop leaves out a lap that a person has given up. `laps` says which lap that is."""

    type = "node.lap_skipped"


class NodeFinished(NodePayload):
    """A node has ended."""

    type = "node.finished"
    node_type: str
    """The node's type, such as `capability`."""
    state: State
    """How it ended."""
    output: dict[str, Any]
    """The node's outputs."""
    error: ErrorInfo | None
    """Why it did not succeed."""


class CapabilityProgress(NodePayload):
    """A step says how far it has got."""

    type = "capability.progress"
    invocation_id: str | None = None
    """The id of this call of the capability. The copy that the original RoboArc's traces have as
    telemetry lacks it."""
    stage: object = None
    """The name of what the step is doing now."""
    percent: Number | None = None
    """How much is done, in percent."""
    source: object = None
    """`native` if the robot measures the percentage, and else `estimated`."""
    message: object = None
    """Text for people."""
    current: object = None
    """How many units are done."""
    total: object = None
    """How many units there are in all."""
    unit: object = None
    """What `current` and `total` count."""


class LogLine(NodePayload):
    """The robot's adapter, or the runtime, has written a line for the log."""

    type = "log"
    invocation_id: str | None
    """The id of the call that wrote it. It is null if the runtime wrote the line."""
    level: object
    """How grave it is, such as `info` or `warning`."""
    message: object
    """The line."""
    fields: dict[str, Any]
    """Further values, by name."""


class AdapterRaised(NodePayload):
    """The robot's adapter has raised an exception."""

    type = "error"
    code: str
    """The error's code."""
    message: str
    """What went wrong, for people."""
    details: dict[str, Any]
    """Further values, by name."""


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
