"""The log as an operator reads it: one short line for each thing that happened."""

from collections import deque
from collections.abc import Mapping
from enum import Enum, auto
from itertools import islice
from typing import Any

import msgspec

from roboarc.contracts.events import TraceRecord, parse_time
from roboarc.contracts.text import clip
from roboarc_tui.model.runs import short_id

KEPT_LINES = 2000
LOOK_BACK = 8  # Parallel nodes interleave their progress.


class Tone(Enum):
    QUIET = auto()
    PLAIN = auto()
    GOOD = auto()
    STOPPED = auto()
    WARNING = auto()
    BAD = auto()
    SPEECH = auto()


class Note(msgspec.Struct, gc=False):
    ts: float
    kind: str
    subject: str
    text: str
    tone: Tone = Tone.PLAIN
    run: str = ""
    stage: str | None = None

    def matches(self, words: list[str]) -> bool:
        line = f"{self.run} {self.kind} {self.subject} {self.text}".casefold()
        return all(word in line for word in words)


class LogModel:
    def __init__(self) -> None:
        self._notes: deque[Note] = deque(maxlen=KEPT_LINES)
        self._frozen: list[Note] | None = None
        self.filter = ""
        self.picked: Note | None = None
        self.unseen = 0  # Lines that have come since it was frozen.

    @property
    def frozen(self) -> bool:
        return self._frozen is not None

    def freeze(self) -> None:
        if self._frozen is None:
            self._frozen, self.unseen = list(self._notes), 0

    def follow(self) -> None:
        self._frozen = self.picked = None

    def shown(self) -> list[Note]:
        notes = list(self._notes) if self._frozen is None else self._frozen
        words = self.filter.casefold().split()
        return [note for note in notes if note.matches(words)] if words else notes

    def add(self, note: Note) -> None:
        """Progress replaces the line of the same node and stage, or it would drown all else."""
        note.text = clip(note.text)
        if note.stage is not None:
            for back, old in enumerate(islice(reversed(self._notes), LOOK_BACK), 1):
                if old.stage is None:
                    break
                if (old.run, old.subject, old.stage) == (note.run, note.subject, note.stage):
                    self._notes[-back] = note
                    return
        self._notes.append(note)
        self.unseen += 1


_STATE_TONES = {"succeeded": Tone.GOOD, "canceled": Tone.STOPPED}
_LEVEL_TONES = {"warning": Tone.WARNING, "error": Tone.BAD, "critical": Tone.BAD}


def note_of(record: TraceRecord, run_name: str) -> Note:
    text, tone = _describe(record.kind, record.data)
    stage = str(record.data.get("stage")) if record.kind == "capability.progress" else None
    subject, run = record.node_id or run_name, short_id(record.run_id)
    return Note(parse_time(record.timestamp), record.kind, subject, text, tone, run, stage)


def pairs(values: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={msgspec.json.encode(value).decode()}" for key, value in values.items())


def _describe(kind: str, data: dict[str, Any]) -> tuple[str, Tone]:
    match kind:
        case "run.started":
            word = "queued" if data.get("state") == "queued" else "started"
            return _words(word, _by(data.get("started_by"))), Tone.PLAIN
        case "run.admitted":
            return "started: its turn has come", Tone.PLAIN
        case "run.pausing":
            return _words("pause requested", _by(data.get("requested_by"))), Tone.WARNING
        case "run.paused" | "node.paused":
            return _words("paused", _by(data.get("requested_by"))), Tone.STOPPED
        case "run.continued" | "node.continued":
            return _words("continued", _by(data.get("requested_by"))), Tone.PLAIN
        case "node.started" if "prompt_id" in data:
            return f"asks “{data['text']}”", Tone.SPEECH
        case "node.answered":
            return f"answered “{data['answer']}” by {data['answered_by']}", Tone.GOOD
        case "node.started":
            turns = (f"{key} {data[key]}" for key in ("attempt", "iteration") if key in data)
            return _words("started", *turns, pairs(data.get("args", {}))), Tone.QUIET
        case "run.cancel_requested":
            return _words("stop requested", _by(data.get("requested_by"))), Tone.WARNING
        case "node.cancel_requested":
            return f"stop requested ({data.get('reason')})", Tone.WARNING
        case "run.finished" | "node.finished":
            error = data.get("error")
            if data.get("node_type", "capability") != "capability":  # It repeats its child.
                more = f"({error['code']})" if error else ""
            elif error:
                more = f"({error['code']}): {error['message']}"
            else:
                more = pairs(data.get("output") or {})
            return _words(data["state"], more), _STATE_TONES.get(data["state"], Tone.BAD)
        case "capability.progress":
            mark = "~" if data.get("source") == "estimated" else ""
            percent = f"{mark}{int(data['percent'])}%" if "percent" in data else ""
            parts = (percent, data.get("stage"), data.get("message"))
            return " · ".join(str(part) for part in parts if part), Tone.QUIET
        case "log":
            text = _words(data.get("message"), pairs(data.get("fields", {})))
            return text, _LEVEL_TONES.get(str(data.get("level")), Tone.PLAIN)
        case _:
            return f"{data.get('code')}: {data.get('message')}", Tone.BAD


def _by(who: object) -> str:
    return f"by {who}" if who else ""


def _words(*parts: object) -> str:
    return " ".join(str(part) for part in parts if part)
