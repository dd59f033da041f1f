"""Keeps a run's tree on the terminal, redrawn in place, with the host's notices above it."""

import shutil
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import trio
from rich.console import Console
from rich.text import Text

from roboarc.cli.display.run_drawing import draw_output, draw_tree, draw_verdict
from roboarc.clock import is_virtual, unix_time
from roboarc.contracts.events import Event, decode_event
from roboarc.contracts.run_view import RunView
from roboarc.contracts.text import printable
from roboarc.contracts.trace import record_of
from roboarc.event_log import EventLog
from roboarc.export.notices import notice_line
from roboarc.export.outlet import Outlet
from roboarc.export.tail import Tail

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
