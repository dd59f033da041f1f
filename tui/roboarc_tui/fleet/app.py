"""The fleet's dashboard, and a robot's dashboard as it is opened from there."""

import asyncio
import os
import signal
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message

from roboarc.contracts.text import clip
from roboarc.fleet.file import Member
from roboarc.view.words import Tone
from roboarc_tui.app import FRAME_S
from roboarc_tui.components.bars import MAX_NAME_CHARS
from roboarc_tui.components.panel import Drawing
from roboarc_tui.drawing.lines import THEME
from roboarc_tui.fleet.source import FleetSource
from roboarc_tui.fleet.widgets import (
    FleetBanners,
    FleetFooter,
    FleetHeader,
    Robots,
    Selected,
    stop_notices,
)
from roboarc_tui.keys import GROUPS, When
from roboarc_tui.live_app import LiveDashboard
from roboarc_tui.sources.workflow_files import WorkflowFiles
from roboarc_tui.stop_keys import driver_through

STOP_KEYS = ("x", "X", "ctrl+x")


class Spent(Message):
    """What an app gets in place of a key that it need not act on."""


def _stop_on_its_key(source: FleetSource, message: Message) -> Message:
    """Stop the fleet if this is a stop key. It runs in the input thread, and waits for no frame."""
    if isinstance(message, events.Key) and message.key in STOP_KEYS and not source.read_only:
        source.stop_all()
        return Spent()
    return message


class FleetDashboard(App[Member], inherit_bindings=False):
    """Every robot on one screen. It exits with the robot to open, or with None to quit."""

    TITLE = "RoboArc"
    CSS_PATH = "../dashboard.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(",".join(STOP_KEYS), "stop_all", "Stop the whole fleet"),
        Binding("enter", "open", "Open the selected robot's dashboard", priority=True),
        Binding("a", "dismiss", "Dismiss a stop's banners, and stop sending it"),
        Binding("q,ctrl+c", "quit", "Quit", priority=True),
        *(
            Binding(it.keys, it.action, it.help, priority=True)
            for it in GROUPS["Move"]
            if it.when is When.SCROLLING
        ),
    ]

    def __init__(self, source: FleetSource, selected: str | None = None) -> None:
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self._source = source
        self._robots = Robots(source, selected)
        self.driver_class = driver_through(partial(_stop_on_its_key, source), keeps_unread=True)
        self.register_theme(THEME)
        self.theme = "ansi-dark" if self.no_color else THEME.name

    def compose(self) -> ComposeResult:
        yield FleetHeader(self._source)
        yield FleetBanners(self._source)
        yield self._robots
        yield Selected(self._robots)
        yield FleetFooter(self._source)

    def on_mount(self) -> None:
        self.set_interval(FRAME_S, self.paint)
        if not self.is_headless:  # Dying of a signal would leave the terminal in raw mode.
            loop = asyncio.get_running_loop()
            loop.add_signal_handler(signal.SIGINT, self.exit)
            loop.add_signal_handler(signal.SIGTERM, self.exit, None, 128 + signal.SIGTERM)

    def paint(self) -> None:
        if self.is_running:  # The timer outlives the screen.
            for drawing in self.query(Drawing):
                drawing.paint()

    def action_stop_all(self) -> None:
        if self._source.read_only:
            self.notify("Nothing was sent: this dashboard is read-only.", severity="error")
        self._source.stop_all()

    def action_open(self) -> None:
        self.exit(self._source.fleet.robots[self._robots.selected])

    def action_dismiss(self) -> None:
        self._source.dismiss()

    def action_move(self, rows: int) -> None:
        self._robots.move(rows)
        self._robots.paint()

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self._robots.size.height - 3, 1))

    def action_jump(self, direction: int) -> None:
        self.action_move(direction * len(self._source.fleet.robots))


class MemberDashboard(LiveDashboard):
    """One robot's dashboard, where `x` stops that robot, and `X` the whole fleet."""

    CSS_PATH = "../dashboard.tcss"

    def __init__(self, source: FleetSource, member: Member, files: WorkflowFiles) -> None:
        super().__init__(member, files, read_only=source.read_only)
        self._source, self._member = source, member
        self._kind |= When.FLEET
        self.driver_class = driver_through(self._read, keeps_unread=True)
        self.main.opens_on_its_list = False  # The Enter that opened this robot may be held down.
        self._is_drawn = False
        self.was_left = False
        """Whether the operator has gone back to the fleet. A SIGTERM or a crash is not that."""

    def _read(self, message: Message) -> Message:
        if self.was_left:  # A stop key that follows `q` was meant for the fleet's screen.
            return _stop_on_its_key(self._source, message)
        if not self._is_drawn and isinstance(message, events.Key):  # So was this key.
            _stop_on_its_key(self._source, message)
            return Spent()
        return self._stop_keys.read(message)

    def paint(self) -> None:
        if not (self.is_running and self.main.is_mounted):
            return
        source, name = self._source, clip(self._member.name, MAX_NAME_CHARS)
        one, every = ("ctrl+x", "esc, then X,") if When.TYPING in self.situation() else ("x", "X")
        keys = f"{one} stops ONLY {name}. {every} stops the whole fleet."
        notices = [(f"This is {name}." if source.read_only else keys, Tone.ACTIVE)]
        if self.model.stale and (why := source.row(self._member.name).trouble):
            notices.append((f"{name}: {why}", Tone.WARNING))
        self.model.fleet_notices = (
            notices + [it for it in stop_notices(source) if it[1] is Tone.BAD][:1]
        )
        super().paint()
        self._is_drawn = True

    def action_stop_all(self) -> None:
        if self.was_left:
            self._source.stop_all()
        super().action_stop_all()

    def action_stop_fleet(self) -> None:
        self._source.stop_all()
        self.leave()

    def leave(self) -> None:
        self.was_left = True
        super().leave()

    def hand_over(self) -> None:
        """Leave each stop that was not delivered to the fleet's screen."""
        for stop in self._commands.stops.undelivered():
            self._source.take_over(self._member.name, stop)
