"""The whole model, and the fold of the host's log into it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import msgspec

from roboarc.contracts import tolerant
from roboarc.contracts.announcements import Latched
from roboarc.contracts.api import LogEntry
from roboarc.contracts.behavior import EngineState, EngineView, Speech
from roboarc.contracts.blocks import Block
from roboarc.contracts.events import Notice, decode_event
from roboarc.contracts.layout import FloorPlan, Layout
from roboarc.contracts.prompts import Prompt
from roboarc.contracts.resources import Resource, ResourceBoard
from roboarc.contracts.senses import SenseView
from roboarc.contracts.trace import TraceRecord, decode_record, record_of
from roboarc.trace_folder import TraceSummary
from roboarc_tui.model.behavior import Behavior
from roboarc_tui.model.connection import Health, HostConnection
from roboarc_tui.model.holds import Hold, holds_of
from roboarc_tui.model.notebook import Note, Notebook, Tone, note_of
from roboarc_tui.model.playback import Playback
from roboarc_tui.model.runs import Run, Runs
from roboarc_tui.model.trail import Trail
from roboarc_tui.model.tree import Tree
from roboarc_tui.model.workflows import Offers

KEPT_ALARMS = 100


class Subject(Enum):
    """What the details describe."""

    WORKFLOW = auto()
    RUN = auto()
    NODE = auto()
    RESOURCE = auto()
    NOTE = auto()


@dataclass(frozen=True)
class Alarm:
    """A banner, which stays until it is acknowledged."""

    headline: str
    text: str
    resources: Sequence[str] = ()  # Those that went into quarantine.


@dataclass(frozen=True)
class Message:
    """A passing answer to a key."""

    text: str
    tone: Tone
    at: float = field(default_factory=time.monotonic)

    @property
    def age(self) -> float:
        return time.monotonic() - self.at


class Model:
    def __init__(self, feed: HostConnection | Playback, *, read_only: bool = False) -> None:
        self.feed = feed
        self.read_only = read_only
        self.offers = Offers()
        self.traces: list[TraceSummary] = []
        self.picked_trace = 0
        self.subject = Subject.WORKFLOW
        self.picked_resource = ""
        self.message: Message | None = None
        self.quitting = False
        self.forget_robot()
        self.forget_history()

    def forget_robot(self) -> None:
        self.profile = ""
        self.layout = Layout(FloorPlan(), missing_channels=[])
        self.senses = SenseView(0.0, {}, [])
        self.latched_by: list[Latched] = []
        self.behavior = Behavior()

    def forget_history(self) -> None:
        self.runs = Runs()
        self.board = ResourceBoard(stopped=False, resources=[])
        self.notebook = Notebook()
        self.trail = Trail()
        self.alarms: dict[object, Alarm] = {}
        self.speech: Speech | None = None
        self.events = 0
        self._needless_notice = 0

    @property
    def stale(self) -> bool:
        return isinstance(self.feed, HostConnection) and self.feed.health is Health.STALE

    @property
    def previewing(self) -> bool:
        """A workflow's tree may take the place of a finished run's, never of an active one's."""
        run = self.runs.selected
        return run is None or (self.subject is Subject.WORKFLOW and not run.active)

    @property
    def tree(self) -> Tree | None:
        if self.runs.selected is not None and not self.previewing:
            return self.runs.selected.tree
        return self.offers.selected.preview if self.offers.selected else None

    @property
    def resources(self) -> list[Resource]:
        """Quarantined, then held, then free, so that a short panel shows what matters."""
        missing = self.layout.missing_channels
        real = (r for r in self.board.resources if r.quarantine or r.name not in missing)
        return sorted(real, key=lambda r: (r.quarantine is None, r.owner is None))

    @property
    def resource(self) -> Resource | None:
        resources = self.resources
        picked = (resource for resource in resources if resource.name == self.picked_resource)
        return next(picked, resources[0] if resources else None)

    @property
    def holds(self) -> list[Hold]:
        return holds_of(self.latched_by, self.senses) if self.board.stopped else []

    @property
    def prompts(self) -> list[Prompt]:
        return [
            Prompt(asked["prompt_id"], run.id, node.id, asked["text"], asked["choices"])
            for run in reversed(self.runs.under_way)
            for node in (run.tree.active.values() if run.tree else ())
            if node.status.asking and (asked := node.status.started)
        ]

    def tell(self, text: str, tone: Tone = Tone.PLAIN) -> None:
        self.message = Message(text, tone)
        if tone is Tone.BAD:  # It may be longer than the line that shows it.
            self.note(text, tone)

    def note(self, text: str, tone: Tone) -> None:
        self.notebook.add(Note(self.feed.now(), "notice", "dashboard", text, tone))

    def raise_alarm(self, key: object, alarm: Alarm) -> None:
        self.alarms[key] = alarm
        if len(self.alarms) > KEPT_ALARMS:
            del self.alarms[next(iter(self.alarms))]

    def drop_settled_alarms(self) -> None:
        """On joining: an unconfirmed stop whose quarantine has been lifted is only history."""
        causes = (resource.quarantine for resource in self.board.resources)
        standing = {(cause.run_id, cause.node_id) for cause in causes if cause}
        for key, alarm in list(self.alarms.items()):
            if alarm.resources and key not in standing:
                del self.alarms[key]

    def watch(self, run: Run) -> None:
        self.runs.selected, self.runs.pinned = run, False
        self.subject = Subject.NODE

    def follow_newest_run(self, *, joining: bool) -> None:
        run = self.runs.newest if joining else self.runs.successor(self.feed.now())
        if run is not None and run is not self.runs.selected and not self.runs.pinned:
            self.watch(run)

    def lose(self, run: Run, why: str) -> None:
        run.lost = True
        self.runs.retire(run)
        text = f"{why} before “{run.name}” was seen to end"
        self.raise_alarm(run.id, Alarm("outcome UNKNOWN", text))

    def apply_entry(self, entry: LogEntry) -> None:
        payload, decode = entry.payload, tolerant.decode
        match entry.kind:
            case "event":
                self.apply_event(record_of(decode_event(payload)))
            case "telemetry":
                self.apply_telemetry(decode_record(payload))
            case "resources":
                self.board = decode(payload, type=ResourceBoard)
            case "resume":
                self.latched_by = []
            case "senses":
                self.senses = decode(payload, type=SenseView)
            case "run_end":  # Its wording follows, and the run's end has its line already.
                self._needless_notice = entry.position + 1
            case "notice" if entry.position != self._needless_notice:
                self._apply_notice(decode(payload, type=Notice))
            case "speech":
                self._apply_speech(decode(payload, type=Speech))
            case "engine_view":
                self.behavior.add_view(decode(payload, type=EngineView))
            case "engine_state":
                self.behavior.state = decode(payload, type=EngineState)
            case "block":
                self.behavior.add_block(_decode_block(payload))
            case "bus":
                self.behavior.bus = decode(payload, type=dict)["state"]

    def _apply_notice(self, notice: Notice) -> None:
        self.notebook.add(Note(notice.ts, "notice", "host", notice.text, Tone.WARNING))

    def _apply_speech(self, said: Speech) -> None:
        self.speech = said
        note = Note(said.ts, "speech", said.source.split("/")[-1], f"“{said.text}”", Tone.SPEECH)
        self.notebook.add(note)
        self.behavior.decisions.add(note)

    def apply_telemetry(self, record: TraceRecord) -> None:
        if record.kind == "robot.pose":
            self.trail.add(record)

    def apply_event(self, record: TraceRecord) -> None:
        run = self.runs.track(record.run_id)
        if record.kind == "run.started" and not run.active:
            self.runs.revive(run)
            self.alarms.pop(run.id, None)
        run.apply(record)
        self.events += 1
        self.notebook.add(note_of(record, run.name))
        if record.kind == "node.finished":
            self._check_stop(run, record)
        elif record.kind == "run.finished":
            self.runs.retire(run)

    def _check_stop(self, run: Run, record: TraceRecord) -> None:
        node = run.tree.view.nodes.get(record.node_id or "") if run.tree else None
        if node is not None and not node.children and node.status.unconfirmed:
            held = node.status.started.get("resources", ())
            moving = ", ".join(held) if held else "the robot"
            text = f"{moving} may still be moving (node {node.id} of “{run.name}”)"
            self.raise_alarm((run.id, node.id), Alarm("stop NOT confirmed", text, held))


_decode_block = msgspec.json.Decoder(Block).decode
