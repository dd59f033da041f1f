"""All that the dashboard knows, and how each entry of the host's log changes it."""

import time
from dataclasses import dataclass, field
from enum import Enum, auto

import msgspec

from roboarc.contracts import tolerant
from roboarc.contracts.api import BusState, FloorPlan, Layout, LogEntry, Role, RunSummary
from roboarc.contracts.behavior import EngineState, EngineView, Speech
from roboarc.contracts.blocks import Block
from roboarc.contracts.events import (
    Notice,
    Prompt,
    TraceRecord,
    decode_event,
    decode_record,
)
from roboarc.contracts.payloads import NodeAnswered, NodeFinished, RunFinished, RunStarted
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.senses import SenseView
from roboarc.contracts.status import Alarm, Resource, ResourceBoard, Status
from roboarc.view.phrases import Titles
from roboarc.view.run import TypedEvent, typed
from roboarc.view.setbacks import reason_of
from roboarc.view.statuses import NodeView
from roboarc.view.traces import TraceSummary
from roboarc.view.words import LOOKS, Tone, news_of
from roboarc_tui.model.behavior import Behavior
from roboarc_tui.model.connection import Delivery, HostConnection, LinkHealth, StopRequest
from roboarc_tui.model.history import History, OpenRun
from roboarc_tui.model.log import LogModel, Note, note_of
from roboarc_tui.model.offers import Offers
from roboarc_tui.model.runs import Runs, TrackedRun, Tree
from roboarc_tui.model.trail import Trail

KEPT_WARNINGS = 100

_decode_block = msgspec.json.Decoder(Block).decode


@dataclass
class Playback:
    """Where a replay stands. Times are Unix seconds, as the trace has them."""

    name: str
    start: float
    end: float
    length: int
    time: float = 0.0
    position: int = 0  # How many records have been played.
    playing: bool = False
    speed: float = 1.0

    @property
    def at_end(self) -> bool:
        return self.position == self.length

    def now(self) -> float:
        return self.time


class View(Enum):
    """Which panels fill the screen."""

    RUNS = "runs"
    BEHAVIOR = "behavior"
    HISTORY = "history"
    RECORD = "record"


class Subject(Enum):
    """What the Details panel describes."""

    WORKFLOW = auto()
    RUN = auto()
    NODE = auto()
    RESOURCE = auto()
    NOTE = auto()


@dataclass(frozen=True)
class Message:
    """A short answer to a key, which the status line shows for a few seconds."""

    text: str
    tone: Tone
    at: float = field(default_factory=time.monotonic)

    @property
    def age(self) -> float:
        return time.monotonic() - self.at


class _EventHead(msgspec.Struct):
    """The part of an event that is still useful when the rest cannot be read."""

    run_id: str
    type: str


class Model:
    """The state that the sources write and the components draw."""

    def __init__(self, source: HostConnection | Playback, *, read_only: bool = False) -> None:
        self.source = source
        self.read_only = read_only
        self.role: Role = "full"
        self.titles: Titles = {}
        self.offers = Offers()
        self.history = History()
        self.opened: OpenRun | None = None
        self.run_changes = 0  # How many runs have been seen to start or to end.
        self.traces: list[TraceSummary] = []
        self.picked_trace = 0
        self.view = View.RUNS
        self.subject = Subject.WORKFLOW
        self.picked_resource = ""
        self.message: Message | None = None
        self.quitting = False
        self.fleet_notices: list[tuple[str, Tone]] = []  # If it was opened from a fleet's screen.
        self.status: Status | None = None
        # An alarm that ends and comes back is equal to the old one, so only its time tells.
        self.alarms_since: dict[Alarm, float] = {}
        self.deliveries: dict[StopRequest, Delivery] = {}
        self._old_alarms: list[Alarm] = []  # Those of a host that has been replaced.
        self.forget_robot()
        self.forget_history()

    def forget_robot(self) -> None:
        """Reset what belongs to one host process. Its successor may have another robot."""
        self.profile = ""
        self.joining = True  # The log is still being replayed, so its entries are no news.
        self.layout = Layout(FloorPlan(), missing_channels=[])
        self.senses = SenseView(0.0, {}, [])
        self._status_is_ours = False  # Whether it came from the host that answers now.
        self._status_is_known = False  # Whether it is that host's latest, and not a replay.
        self._status_is_readable = True  # False while the host's latest cannot be read.
        self.behavior = Behavior()

    def forget_history(self) -> None:
        """Reset what events have built, as a replay needs in order to go back."""
        self.runs = Runs()
        self.board = ResourceBoard(stopped=False, resources=[])
        self.log = LogModel()
        self.trail = Trail()
        self.warnings: dict[object, str] = {}
        """What this dashboard failed to see. Each is a banner until it is acknowledged."""
        self.mishaps: dict[object, str] = {}
        """What has gone wrong in a run. Each stays in view until it has been seen."""
        self.speech: Speech | None = None
        self.events = 0
        self._notice_to_skip = 0

    @property
    def stale(self) -> bool:
        return isinstance(self.source, HostConnection) and self.source.health is LinkHealth.STALE

    @property
    def previewing(self) -> bool:
        """Whether the tree shows the selected workflow. It never hides an active run."""
        run = self.runs.selected
        return run is None or (self.subject is Subject.WORKFLOW and not run.active)

    @property
    def tree(self) -> Tree | None:
        """The tree on screen: the selected run's, or the preview of a workflow."""
        if self.runs.selected is not None and not self.previewing:
            return self.runs.selected.tree
        return self.offers.selected.preview if self.offers.selected else None

    @property
    def resources(self) -> list[Resource]:
        """The resources: quarantined, held, kept, then free, for a panel that is short."""
        missing = self.layout.missing_channels
        real = (r for r in self.board.resources if r.quarantine or r.name not in missing)
        return sorted(real, key=lambda r: (r.quarantine is None, r.owner is None, not r.kept_by))

    @property
    def resource(self) -> Resource | None:
        """The selected resource."""
        resources = self.resources
        picked = (resource for resource in resources if resource.name == self.picked_resource)
        return next(picked, resources[0] if resources else None)

    @property
    def status_is_live(self) -> bool:
        """Whether `status` is known to be true now."""
        return self._status_is_known and self._status_is_readable and not self.stale

    @property
    def may_be_moving(self) -> bool:
        """Whether a part that was not seen to stop may still move, for all that is known."""
        return not self.status_is_live or bool(self.status and self.status.alarms)

    @property
    def resumable(self) -> bool:
        """Whether our token can lift anything. A paused run's standstill needs a continue."""
        states = {run.status.state for run in self.runs.under_way}
        is_paused = not states.isdisjoint((State.PAUSING, State.PAUSED))
        status = self.status
        if status and self.role == "operator":
            return status.operator_may_resume
        return bool(status and (status.stopped or (status.standstill and not is_paused)))

    @property
    def paused(self) -> list[TrackedRun]:
        """The runs that wait for a continue, in the queue or under way."""
        active = self.runs.active.values()
        return [run for run in active if run.status.state in (State.PAUSING, State.PAUSED)]

    @property
    def releasable(self) -> list[Alarm]:
        alarms = self.status.alarms if self.status and self.role == "full" else []
        return [alarm for alarm in alarms if alarm.release]

    @property
    def undelivered(self) -> list[Delivery]:
        return [delivery for delivery in self.deliveries.values() if delivery.trouble]

    @property
    def prompts(self) -> list[Prompt]:
        """The open prompts, those of the oldest run first."""
        return [
            prompt
            for run in reversed(self.runs.under_way)
            for node in (run.tree.active.values() if run.tree else ())
            if node.status.asking and (prompt := node.status.started.prompt(run.id, node.id))
        ]

    def tell(self, text: str, tone: Tone = Tone.PLAIN) -> None:
        """Show a message in the status line. A bad one goes to the log too."""
        self.message = Message(text, tone)
        if tone is Tone.BAD:  # It may be longer than the line that shows it.
            self.note(text, tone)

    def note(self, text: str, tone: Tone) -> None:
        """Add a line of the dashboard's own to the log."""
        self.log.add(Note(self.source.now(), "notice", "dashboard", text, tone))

    def warn(self, key: object, text: str) -> None:
        """Show a banner until it is acknowledged. It replaces one with the same key."""
        self.warnings[key] = text
        if len(self.warnings) > KEPT_WARNINGS:
            del self.warnings[next(iter(self.warnings))]

    def _note_mishap(self, key: object, text: str) -> None:
        self.mishaps[key] = text
        if len(self.mishaps) > KEPT_WARNINGS:
            del self.mishaps[next(iter(self.mishaps))]

    def apply_status(self, status: Status) -> None:
        """Take a status, unless a newer one is known. A reply can overtake the log."""
        if self.status is not None and not self._status_is_ours:
            self._old_alarms += self.status.alarms
        elif self.status is not None and status.ts < self.status.ts:
            return
        since = self.alarms_since if self._status_is_ours else {}
        self.alarms_since = {alarm: since.get(alarm, status.ts) for alarm in status.alarms}
        self.status = status
        self._status_is_ours = self._status_is_readable = True

    def trust_status(self) -> None:
        """Note that the status is the host's latest. Warn of each alarm that a restart has lost."""
        if self.status is None or not self._status_is_ours:
            return
        self._status_is_known = True
        kept = {alarm.id for alarm in self.status.alarms}
        for alarm in self._old_alarms:
            if alarm.id not in kept:
                self.warn(alarm.id, f"alarm LOST when the host restarted: {alarm.text}")
        self._old_alarms = []

    def watch(self, run: TrackedRun) -> None:
        """Select a run, and show the details of its current node."""
        self.runs.selected, self.runs.pinned = run, False
        self.subject = Subject.NODE

    def follow_newest_run(self) -> None:
        """Move the selection to a newer run, unless the operator has pinned one.

        While `joining`, the log is still being replayed, so the selection moves without delay.
        """
        runs = self.runs
        run = runs.newest if self.joining else runs.next_to_select(self.source.now())
        if run is not None and run is not runs.selected and not runs.pinned:
            self.watch(run)

    def lose(self, run: TrackedRun, why: str) -> None:
        """Stop waiting for a run's end, and warn that its outcome is unknown."""
        self._mark_lost(run, f"{why} before “{run.name}” was seen to end")

    def _mark_lost(self, run: TrackedRun, text: str) -> None:
        run.lost = True
        self.runs.retire(run)
        self.warn(run.id, f"outcome UNKNOWN: {text}")

    def add_from_history(self, history: list[RunSummary]) -> None:
        """Add the host's ended runs. The outcome of one that was lost is then known after all."""
        lost = [run for each in history if (run := self.runs.get(each.run_id)) and run.lost]
        self.runs.add_from_history(history)
        for each in history:
            if each.state.terminal:
                self.warnings.pop(each.run_id, None)
        for run in lost:
            self._note_if_failed(run)

    def _note_if_failed(self, run: TrackedRun) -> None:
        if (state := run.status.state) in (State.FAILED, State.TIMED_OUT):
            self._note_mishap(run, f"“{run.name}” {LOOKS[state].word}. {run.setback(self.titles)}")

    def apply_entry(self, entry: LogEntry) -> None:
        """Fold one entry of the host's log. One that cannot be read gets a line in the log."""
        try:
            self._fold(entry)
        except ValueError as error:  # The stop keys must keep working, whatever the host sends.
            self.note(f"cannot read the host's {entry.kind}: {error}", Tone.WARNING)
            if entry.kind == "status":
                self._status_is_readable = False
            elif entry.kind == "event":
                self._apply_unreadable_event(entry.payload)

    def _apply_unreadable_event(self, payload: msgspec.Raw) -> None:
        """List the event's run, so that it can be cancelled. Warn if the event was its end."""
        try:
            head = msgspec.json.decode(payload, type=_EventHead)
        except msgspec.ValidationError:
            return
        run = self.runs.track(head.run_id)
        if head.type == RunFinished.type:
            self._mark_lost(run, f"“{run.name}” has ended, but the host's event cannot be read")

    def _fold(self, entry: LogEntry) -> None:
        payload, decode = entry.payload, tolerant.decode
        match entry.kind:
            case "event" if event := typed(decode_event(payload)):
                self.apply_event(event)
            case "telemetry":
                self.apply_telemetry(decode_record(payload))
            case "resources":
                self.board = decode(payload, type=ResourceBoard)
            case "status":
                self.apply_status(decode(payload, type=Status))
            case "senses":
                self.senses = decode(payload, type=SenseView)
            case "run_end":  # The notice that follows would repeat the line of `run.finished`.
                self._notice_to_skip = entry.position + 1
            case "notice" if entry.position != self._notice_to_skip:
                self._apply_notice(decode(payload, type=Notice))
            case "library":
                self.offers.library_changes += 1
            case "speech":
                self._apply_speech(decode(payload, type=Speech))
            case "engine_view":
                self.behavior.add_view(decode(payload, type=EngineView))
            case "engine_state":
                self.behavior.add_state(decode(payload, type=EngineState))
            case "block":
                self.behavior.add_block(_decode_block(payload))
            case "bus":
                self.behavior.bus = decode(payload, type=BusState).state

    def _apply_notice(self, notice: Notice) -> None:
        self.log.add(Note(notice.ts, "notice", "host", notice.text, Tone.WARNING))

    def _apply_speech(self, said: Speech) -> None:
        self.speech = said
        note = Note(said.ts, "speech", said.source.split("/")[-1], f"“{said.text}”", Tone.SPEECH)
        self.log.add(note)
        self.behavior.decisions.add(note)

    def apply_telemetry(self, record: TraceRecord) -> None:
        if record.kind == "robot.pose":
            self.trail.add(record)

    def apply_event(self, event: TypedEvent) -> None:
        run = self.runs.track(event.run_id)
        if isinstance(event.payload, RunStarted) and not run.active:
            self.runs.reopen(run)
            self.warnings.pop(run.id, None)
        news = news_of(event, run.tree.view, self.runs.known_name) if run.tree else ""
        run.apply(event)
        self.events += 1
        node = run.tree.view.nodes.get(event.node_id or "") if run.tree else None
        subject = run.step_name(event.node_id, self.titles) if event.node_id else run.name
        self.log.add(note_of(event, subject, node, news))
        self.run_changes += isinstance(event.payload, RunStarted | RunFinished)
        if not self.joining:
            self._tell_of(event, run, node)
        if isinstance(event.payload, RunFinished):
            self.runs.retire(run)

    def _tell_of(self, event: TypedEvent, run: TrackedRun, node: NodeView | None) -> None:
        """Tell of what the operator would miss, as the screen moves on to the next step or run."""
        match event.payload:
            case RunFinished():
                self._note_if_failed(run)
            case NodeFinished(error=ErrorInfo(code="no_answer") as error) if node:
                if asked := node.status.started.text:  # The nodes around it repeat its error.
                    text = f"“{run.name}” asked “{asked}” {reason_of(error)}"
                    self._note_mishap((run, event.at), text)
            case RunStarted(remainder_of=str(old)):
                self.mishaps.pop(self.runs.get(old), None)
            case NodeAnswered(answer=answer, answered_by=by):
                self.tell(f"“{answer}” was answered by {by}.")

    @property
    def unseen_mishaps(self) -> list[object]:
        """The keys of the mishaps, the oldest first, less that of the run whose tree is shown."""
        shown = self.runs.selected if self.view is View.RUNS and not self.previewing else None
        return [key for key in self.mishaps if key is not shown]
