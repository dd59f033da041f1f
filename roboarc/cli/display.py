"""A run as the terminal shows it: its tree, redrawn in place, and how it ended."""

import shutil
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import trio
from rich.console import Console
from rich.text import Text

from roboarc.contracts.base import encode
from roboarc.contracts.events import Event, decode_event
from roboarc.contracts.results import State
from roboarc.contracts.text import clip, printable
from roboarc.event_log import EventLog
from roboarc.export.lines import notice_line
from roboarc.export.outlet import Outlet
from roboarc.export.tail import Tail
from roboarc.support.clock import is_virtual, unix_time
from roboarc.view import words
from roboarc.view.run import RunView, typed
from roboarc.view.statuses import NodeStatus, NodeView, RunStatus
from roboarc.view.words import LOOKS, UNCONFIRMED, Tone, look_of, sentence_of

BAR_CELLS = 16
FRAME_S = 0.05
STYLES = {
    Tone.QUIET: "dim",
    Tone.ACTIVE: "cyan",
    Tone.HELD: "magenta",
    Tone.GOOD: "green",
    Tone.WARNING: "yellow",
    Tone.BAD: "red",
    Tone.ALARM: "bold white on red",
    Tone.SPEECH: "italic cyan",
}


def draw_tree(
    view: RunView, now: float, max_lines: int | None = None, robot: str | None = None
) -> list[Text]:
    """Return a run's tree. With `max_lines`, only the part around what is running.

    The title names the `robot`, or else its profile.
    """
    where = printable(f"  on {robot or view.status.started.profile_id}")
    title = Text.assemble((printable(view.name), "bold"), (where, "dim"))
    rows = list(view.root.walk()) if view.root else []
    width = max((len(_label(depth, node)) for depth, node in rows), default=0)
    if max_lines is not None and len(rows) >= max_lines:
        started = [at for at, (_, node) in enumerate(rows) if node.status.started_at]
        active = [at for at in started if not rows[at][1].status.state.terminal] or started or [0]
        first = max(min(active[-1] - max_lines // 2, len(rows) - max_lines + 1), 0)
        rows = rows[first : first + max_lines - 1]
    return [title, *(_draw_node(depth, node, view.status, width, now) for depth, node in rows)]


def draw_state(view: RunView, now: float) -> list[Text]:
    """Return the lines on how a run stands. The first say what it takes up, and who stopped it."""
    run = view.status
    look, text = look_of(run, run), sentence_of(run)
    lines = [Text(printable(remark)) for remark in words.remarks_of(run)]
    if cause := words.cause_of(run.canceled_by):
        lines.append(Text(printable(cause), "bold yellow"))
    if look is LOOKS[State.RUNNING]:
        running = f"Running for {run.elapsed(now):.1f} s. Ctrl-C asks it to stop. {text}"
        return [*lines, Text(printable(running.rstrip()), "dim")]
    if run.state is State.CANCELING and run.cancel_requested_at and not run.in_queue:
        text = f"{now - run.cancel_requested_at:.2f} s ago. {text}"
    elif run.state is State.PAUSED:
        text += f" `roboarc continue {view.run_id}`"
    elif run.state is State.SUCCEEDED:
        text = f"in {run.elapsed(now):.2f} s. {text}".rstrip()
    headline = (look.word.upper(), f"bold {STYLES[look.tone]}")
    lines.append(Text.assemble(headline, f"  {printable(text)}"))
    if run.error and run.unconfirmed:
        lines.append(Text(printable(run.error.message)))
    return lines


def draw_output(view: RunView) -> list[Text]:
    """Return the `outputs` that the workflow declares, however the run ended."""
    return [
        Text.assemble((f"{name}: ", "bold"), printable(clip(encode(value).decode())))
        for name, value in view.status.output.items()
    ]


def state_word(state: State, *, unconfirmed: bool) -> Text:
    look = UNCONFIRMED if unconfirmed else LOOKS[state]
    return Text(look.word, STYLES[look.tone])


def _label(depth: int, node: NodeView) -> str:
    role = f"{node.role}: " if node.role else ""
    return printable(f"{'  ' * depth}{role}{node.id}  {node.summary}")


def _draw_node(depth: int, node: NodeView, run: RunStatus, width: int, now: float) -> Text:
    status = node.status
    look = look_of(status, run)
    style = STYLES[look.tone]
    label = Text(_label(depth, node).ljust(width), "dim" if status.state is State.PENDING else "")
    label.stylize("dim", len(label.plain.rstrip()) - len(printable(node.summary)))
    line = Text.assemble((look.glyph, style), " ", label, "  ", (look.word, style))
    if status.started_at is not None:
        line.append(f"  {status.elapsed(now):.1f} s", "dim")
        line.append(_detail(status, shows_lap=not node.children))
    line.rstrip()
    return line


def _detail(status: NodeStatus, shows_lap: bool) -> str:
    started, progress = status.started, status.progress
    laps = {"iteration": started.iteration, "attempt": started.attempt} if shows_lap else {}
    parts = [f"{name} {lap}" for name, lap in laps.items() if lap]
    if status.laps_given_up:
        parts.append(words.given_up(status))
    if progress and status.state is not State.SUCCEEDED:
        if progress.percent is not None:
            bar = ("█" * round(progress.percent / 100 * BAR_CELLS)).ljust(BAR_CELLS, "░")
            about = "~" if progress.source == "estimated" else ""
            parts.append(f"{bar} {about}{progress.percent:.0f}%")
        if progress.stage:
            parts.append(printable(str(progress.stage)))
    if started.node_type == "race" and status.output:
        parts.append(f"winner: {status.output.get('winner')}")
    if started.node_type == "ask" and status.output:
        parts.append(printable("{answer}, from {answered_by}".format_map(status.output)))
    return "".join(f"  {part}" for part in parts)


Question = Callable[[], list[str]]  # The lines of what is being asked here, if anything is.


class LiveTree:
    """Keeps a run's tree on the terminal, with the host's notices above it.

    Rich only renders here. Its `Live` writes from the caller's thread, and a terminal can stall.
    """

    def __init__(self, question: Question, robot: str | None = None) -> None:
        self._robot = robot
        self._question = question
        self.view: RunView | None = None
        self._console = Console(highlight=False)
        self._stdout, self._stderr = Outlet.of(sys.stdout), Outlet.of(sys.stderr)
        self._lines_shown = 0
        self._complete = False

    def apply(self, event: Event) -> None:
        self.view = self.view or RunView(event.run_id)
        if converted := typed(event):
            self.view.apply(converted)

    async def draw(self, now: float, notices: bytes = b"") -> None:
        """Print any notices, and draw the tree again in its place."""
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
            lines = [*draw_tree(self.view, now, robot=self._robot), *draw_state(self.view, now)]
            lines += draw_output(self.view)
        elif self._console.is_dumb_terminal or is_virtual():
            return
        else:
            asked = (Text(printable(line), "bold") for line in self._question())
            said = (*draw_state(self.view, now), *asked)
            below = [line for text in said for line in text.wrap(self._console, width - 1)]
            room = max(height - len(below) - 1, 3)
            lines = [*draw_tree(self.view, now, room, self._robot), *below]
            for line in lines:
                line.truncate(width - 1, overflow="ellipsis")
        self._lines_shown = 0 if self._complete else len(lines)
        with self._console.capture() as frame:
            self._console.print(Text("\n").join(lines), soft_wrap=True)
        await self._stdout.write(erase + frame.get().encode())


@asynccontextmanager
async def show_run(
    log: EventLog,
    now: Callable[[], float] = unix_time,
    question: Question = list,
    robot: str | None = None,
) -> AsyncIterator[None]:
    """Within the block, show the run that is in the log."""
    tree, tail = LiveTree(question, robot), Tail(log.cursor())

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
