"""A run as the terminal shows it: its tree, redrawn in place, and its verdict."""

import shutil
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import trio
from rich.console import Console
from rich.text import Text

from roboarc.contracts.announcements import STOP_ALL_BY
from roboarc.contracts.base import encode
from roboarc.contracts.events import Event, decode_event, record_of
from roboarc.contracts.results import State
from roboarc.contracts.text import clip, printable
from roboarc.event_log import EventLog
from roboarc.export.lines import Tail, notice_line
from roboarc.export.outlet import Outlet
from roboarc.support.clock import is_virtual, unix_time
from roboarc.view.run import NodeView, RunView, Status

# A run as lines of text: its tree, and a verdict that cannot be mistaken for another.

BAR_CELLS = 16
ALARM = "bold white on red"

_LOOKS = {
    State.PENDING: ("·", "", "dim"),
    State.RUNNING: ("▶", "running", "cyan"),
    State.QUEUED: ("·", "queued", "blue"),
    State.PAUSING: ("…", "pause requested", "yellow"),
    State.PAUSED: ("‖", "paused", "blue"),
    State.CANCELING: ("…", "stop requested", "bold yellow"),
    State.SUCCEEDED: ("✓", "succeeded", "green"),
    State.FAILED: ("✗", "failed", "red"),
    State.CANCELED: ("■", "stopped", "magenta"),
    State.TIMED_OUT: ("✗", "timed out", "red"),
}
_UNCONFIRMED = ("!", "stop NOT confirmed", ALARM)


def draw_tree(view: RunView, now: float, max_lines: int | None = None) -> list[Text]:
    """With `max_lines`, the part of the tree around what is running."""
    title = Text.assemble(
        (printable(view.name), "bold"), (f"  on {view.status.started['profile_id']}", "dim")
    )
    rows = list(view.root.walk()) if view.root else []
    width = max((len(_label(depth, node)) for depth, node in rows), default=0)
    if max_lines is not None and len(rows) >= max_lines:
        started = [at for at, (_, node) in enumerate(rows) if node.status.started_at]
        active = [at for at in started if not rows[at][1].status.state.terminal] or started or [0]
        first = max(min(active[-1] - max_lines // 2, len(rows) - max_lines + 1), 0)
        rows = rows[first : first + max_lines - 1]
    return [title, *(_draw_node(depth, node, width, now) for depth, node in rows)]


def draw_verdict(view: RunView, now: float) -> list[Text]:
    """After a stop-all, it begins with who or which interlock asked, and why."""
    by = str(view.status.cancel.get("requested_by"))
    stop_all = [Text(printable(by), "bold yellow")] if by.startswith(STOP_ALL_BY) else []
    is_still = view.status.state in (State.CANCELED, State.PAUSED)
    caveat = [Text(printable(view.caveat), "yellow")] if is_still and view.caveat else []
    return [*stop_all, *_draw_state(view, now), *caveat]


def _draw_state(view: RunView, now: float) -> list[Text]:
    status = view.status
    if status.state is State.RUNNING:
        return [Text(f"Running for {status.elapsed(now):.1f} s. Ctrl-C asks it to stop.", "dim")]
    asked = status.cancel_requested_at
    after = f"{(status.finished_at or now) - asked:.2f} s" if asked else ""
    cause = printable(status.error.message) if status.error else ""
    if status.state is State.CANCELING:
        headline, text = "STOP REQUESTED", f"{after} ago. The robot has not confirmed it yet."
    elif status.state is State.QUEUED:
        headline, text = "QUEUED", printable(f"for {', '.join(status.started['holds'])}.")
    elif status.state is State.PAUSING:
        headline, text = "PAUSE REQUESTED", "The run has not been seen to stand still yet."
    elif status.state is State.PAUSED:
        why = status.pause.get("reason", "")
        headline, text = "PAUSED", printable(f"{why} `roboarc continue {view.run_id}`".lstrip())
    elif status.error and status.unconfirmed:
        moving = ", ".join(status.error.details.get("resources", ())) or "The robot"
        alarm = Text.assemble(("STOP NOT CONFIRMED", ALARM), f"  {moving} may still be moving.")
        return [alarm, Text(cause)]
    elif status.state is State.CANCELED:
        headline, known = "STOPPED", "Reported" if view.caveat else "Confirmed"
        text = f"{known} {after} after the request." if asked else "The robot ended the work."
    elif status.state is State.SUCCEEDED:
        headline, text = "SUCCEEDED", f"in {status.elapsed(now):.2f} s."
        text += " The work was done before the stop took effect." if asked else ""
    else:
        headline, text = _LOOKS[status.state][1].upper(), cause
    return [Text.assemble((headline, f"bold {_LOOKS[status.state][2]}"), f"  {text}")]


def draw_output(view: RunView) -> list[Text]:
    """The `outputs` that the workflow declares, however the run ended."""
    return [
        Text.assemble((f"{name}: ", "bold"), printable(clip(encode(value).decode())))
        for name, value in view.status.output.items()
    ]


def state_word(state: State, *, unconfirmed: bool) -> Text:
    _, word, style = _UNCONFIRMED if unconfirmed else _LOOKS[state]
    return Text(word, style)


def _label(depth: int, node: NodeView) -> str:
    role = f"{node.role}: " if node.role else ""
    return printable(f"{'  ' * depth}{role}{node.id}  {node.summary}")


def _draw_node(depth: int, node: NodeView, width: int, now: float) -> Text:
    status = node.status
    glyph, word, style = _UNCONFIRMED if status.unconfirmed else _LOOKS[status.state]
    label = Text(_label(depth, node).ljust(width), "dim" if status.state is State.PENDING else "")
    label.stylize("dim", len(label.plain.rstrip()) - len(printable(node.summary)))
    line = Text.assemble((glyph, style), " ", label, "  ", (word, style))
    if status.started_at is not None:
        line.append(f"  {status.elapsed(now):.1f} s", "dim")
        line.append(_detail(status, shows_lap=not node.children))
    line.rstrip()
    return line


def _detail(status: Status, shows_lap: bool) -> str:
    laps = [lap for lap in ("iteration", "attempt") if shows_lap and lap in status.started]
    parts = [f"{lap} {status.started[lap]}" for lap in laps]
    if status.state is not State.SUCCEEDED:
        if (percent := status.progress.get("percent")) is not None:
            bar = ("█" * round(percent / 100 * BAR_CELLS)).ljust(BAR_CELLS, "░")
            about = "~" if status.progress.get("source") == "estimated" else ""
            parts.append(f"{bar} {about}{percent:.0f}%")
        if stage := status.progress.get("stage"):
            parts.append(printable(str(stage)))
    if status.started.get("node_type") == "race" and status.output:
        parts.append(f"winner: {status.output.get('winner')}")
    if status.started.get("node_type") == "ask" and status.output:
        parts.append(printable("{answer}, from {answered_by}".format_map(status.output)))
    return "".join(f"  {part}" for part in parts)


# Keeps a run's tree on the terminal, redrawn in place, with the host's notices above it.

FRAME_S = 0.05

Question = Callable[[], list[str]]  # The lines of what is being asked here, if anything is.


class LiveTree:
    """Rich only renders: its `Live` writes from the caller's thread, and a terminal can stall."""

    def __init__(self, question: Question) -> None:
        self._question = question
        self.view: RunView | None = None
        self._console = Console(highlight=False)
        self._stdout, self._stderr = Outlet.of(sys.stdout), Outlet.of(sys.stderr)
        self._lines_shown = 0
        self._complete = False

    def apply(self, event: Event) -> None:
        self.view = self.view or RunView(event.run_id)
        self.view.apply(record_of(event))

    async def draw(self, now: float, notices: bytes = b"") -> None:
        erase = f"\x1b[{self._lines_shown}F\x1b[J".encode() if self._lines_shown else b"\r"
        if notices:
            await self._stdout.write(erase)
            await self._stderr.write(notices)
            erase, self._lines_shown = b"", 0
        if self.view is None or self._complete:
            return
        width, height = shutil.get_terminal_size()
        self._complete = self.view.status.state.terminal
        if self._complete:
            lines = [*draw_tree(self.view, now), *draw_verdict(self.view, now)]
            lines += draw_output(self.view)
        elif self._console.is_dumb_terminal or is_virtual():
            return
        else:
            verdict = draw_verdict(self.view, now)
            for asked in self._question():
                verdict += Text(printable(asked), "bold").wrap(self._console, width - 1)
            lines = [*draw_tree(self.view, now, max(height - len(verdict) - 1, 3)), *verdict]
            for line in lines:
                line.truncate(width - 1, overflow="ellipsis")
        self._lines_shown = 0 if self._complete else len(lines)
        with self._console.capture() as frame:
            self._console.print(Text("\n").join(lines), soft_wrap=True)
        await self._stdout.write(erase + frame.get().encode())


@asynccontextmanager
async def show_run(
    log: EventLog, now: Callable[[], float] = unix_time, question: Question = list
) -> AsyncIterator[None]:
    tree, tail = LiveTree(question), Tail(log.cursor())

    async def follow() -> None:
        notices, next_frame = b"", 0.0
        with suppress(OSError):  # The terminal has gone, and nobody is left to tell.
            while batch := await tail.read(timeout=float("inf") if is_virtual() else FRAME_S):
                for entry in batch.entries:
                    if entry.kind == "event":
                        tree.apply(decode_event(entry.payload))
                    elif entry.kind == "notice":
                        notices += notice_line(entry)
                if notices or trio.current_time() >= next_frame:
                    await tree.draw(now(), notices)
                    notices, next_frame = b"", trio.current_time() + FRAME_S
            await tree.draw(now())

    async with tail.followed_by(follow, progress=lambda: tail.cursor.position):
        yield
