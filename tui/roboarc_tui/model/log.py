"""The log as an operator reads it: one short line for each thing that happened."""

from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import Any, assert_never

import msgspec

from roboarc.contracts import payloads
from roboarc.contracts.base import encode
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.text import clip
from roboarc.view.run import TypedEvent
from roboarc.view.setbacks import reason_of
from roboarc.view.statuses import NodeView
from roboarc.view.words import LOOKS, Tone, short_id

KEPT_LINES = 2000
LOOK_BACK = 8  # Parallel nodes interleave their progress.


class Note(msgspec.Struct, gc=False):
    """One line of the log. Only a line of progress has a `stage`."""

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
    """The newest lines of a log, which the operator can filter and freeze."""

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
        """Add a line.

        Progress replaces the line of the same node and stage, so that it does not flood the log.
        """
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


_LEVEL_TONES = {"warning": Tone.WARNING, "error": Tone.BAD, "critical": Tone.BAD}


def note_of(event: TypedEvent, subject: str, view: NodeView | None, news: str) -> Note:
    """Return an event's line of the log. `news` is what `news_of` says of it."""
    payload = event.payload
    text, tone = (news, Tone.HELD) if news else _describe(payload, view)
    stage = str(payload.stage) if isinstance(payload, payloads.CapabilityProgress) else None
    return Note(event.at, payload.type, subject, text, tone, short_id(event.run_id), stage)


def pairs(values: Mapping[str, Any]) -> str:
    """Return values as `name=JSON`, with spaces between."""
    return " ".join(f"{key}={encode(value).decode()}" for key, value in values.items())


def laps_of(started: payloads.NodeStarted) -> list[str]:
    """Return the laps of the innermost loops around a node, such as `attempt 2`."""
    laps = {"attempt": started.attempt, "iteration": started.iteration}
    return [f"{name} {lap}" for name, lap in laps.items() if lap]


def _describe(payload: payloads.AnyPayload, view: NodeView | None) -> tuple[str, Tone]:
    match payload:
        case payloads.RunStarted():
            word = LOOKS[State.QUEUED].word if payload.state is State.QUEUED else "started"
            old = payload.remainder_of and f"to take up run {short_id(payload.remainder_of)}"
            return _words(word, _by(payload.started_by), old), Tone.PLAIN
        case payloads.RunAdmitted():
            return "started: its turn has come", Tone.PLAIN
        case payloads.RunContinued():
            return _words("continued", _by(payload.requested_by)), Tone.PLAIN
        case payloads.RunChanged():
            look = LOOKS[payload.state]
            return _words(look.word, _by(payload.requested_by)), look.tone
        case payloads.RunFinished():
            return _describe_end(payload.state, payload.error, payload.output or {}, view)
        case payloads.NodeStarted() if payload.prompt_id:
            return f"asks “{payload.text}”", Tone.SPEECH
        case payloads.NodeStarted():
            return _words("started", *laps_of(payload), pairs(payload.args or {})), Tone.QUIET
        case payloads.NodeAnswered():
            return f"answered “{payload.answer}” by {payload.answered_by}", Tone.GOOD
        case payloads.LapSkipped():
            return f"gave up lap {payload.iteration}", Tone.WARNING
        case payloads.NodePaused():
            return LOOKS[State.PAUSED].word, Tone.HELD
        case payloads.NodeContinued():
            return "continued", Tone.PLAIN
        case payloads.NodeCancelRequested():
            return f"{LOOKS[State.CANCELING].word} ({payload.reason})", Tone.WARNING
        case payloads.NodeFinished() if payload.node_type == "capability":
            return _describe_end(payload.state, payload.error, payload.output, view)
        case payloads.NodeFinished():  # Its child's line has said the rest.
            look = LOOKS[payload.state]
            return _words(look.short, payload.error and f"({payload.error.code})"), look.tone
        case payloads.CapabilityProgress():
            mark = "~" if payload.source == "estimated" else ""
            percent = "" if payload.percent is None else f"{mark}{int(payload.percent)}%"
            parts = (percent, payload.stage, payload.message)
            return " · ".join(str(part) for part in parts if part), Tone.QUIET
        case payloads.LogLine():
            text = _words(payload.message, pairs(payload.fields))
            return text, _LEVEL_TONES.get(str(payload.level), Tone.PLAIN)
        case payloads.AdapterRaised():
            return f"{payload.code}: {payload.message}", Tone.BAD
        case _:
            assert_never(payload)


def _describe_end(
    state: State, error: ErrorInfo | None, output: dict[str, Any], view: NodeView | None
) -> tuple[str, Tone]:
    node = view.node if view else None
    more = f"({error.code}): {reason_of(error, node)}" if error else pairs(output)
    # The long word for `canceled` is "stopped", which is untrue of a run that never began.
    return _words(LOOKS[state].short, more), LOOKS[state].tone


def _by(who: object) -> str:
    return f"by {who}" if who else ""


def _words(*parts: object) -> str:
    return " ".join(str(part) for part in parts if part)
