"""The Textual app. It runs the source, paints frames, and hands each key to its action."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import reduce
from operator import or_
from typing import ClassVar

import trio
from textual.actions import SkipAction
from textual.app import App
from textual.binding import BindingType

from roboarc.contracts.results import State
from roboarc.view.words import Tone
from roboarc_tui.components.banners import SHOWN_WARNINGS
from roboarc_tui.components.dialogs import ChoiceDialog, Help, Question
from roboarc_tui.components.input_form import Field
from roboarc_tui.components.lists import RunList, Traces, Workflows
from roboarc_tui.components.panel import Panel
from roboarc_tui.components.run_tree import RunTree
from roboarc_tui.drawing.lines import THEME
from roboarc_tui.keys import KEYS, When, bindings
from roboarc_tui.main_screen import MainScreen
from roboarc_tui.model.dashboard import Model, View

FRAME_S = 0.1

VIEWS = {
    View.RUNS: When.RUNS_VIEW,
    View.BEHAVIOR: When.BEHAVIOR_VIEW,
    View.HISTORY: When.HISTORY_VIEW | When.PAST,
    View.RECORD: When.RECORD_VIEW | When.PAST,
}


class Dashboard(App[None], inherit_bindings=False):
    """What a live dashboard and a replay have in common.

    `kind` has the facts that never change, such as `When.LIVE`. `run_source` is a Trio function
    that keeps `model` up to date.
    """

    TITLE = "RoboArc"
    CSS_PATH = "dashboard.tcss"
    BINDINGS: ClassVar[list[BindingType]] = bindings()
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, model: Model, kind: When, run_source: Callable[[], Awaitable[None]]) -> None:
        # Without `ansi_color`, Textual answers NO_COLOR with shades of gray.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.model = model
        self._kind = kind
        self._run_source = run_source
        self._keys_to_show = False
        self.main = MainScreen(model, self.situation)
        self.register_theme(THEME)
        self.theme = "ansi-dark" if self.no_color else THEME.name

    def get_default_screen(self) -> MainScreen:
        return self.main

    def on_mount(self) -> None:
        self.run_worker(run_trio(self._run_source))
        self.set_interval(FRAME_S, self.paint)
        if not self.is_headless:  # Dying of a signal would leave the terminal in raw mode.
            loop = asyncio.get_running_loop()
            loop.add_signal_handler(signal.SIGINT, self.call_later, self.leave)
            loop.add_signal_handler(signal.SIGTERM, self.exit, None, 128 + signal.SIGTERM)

    def paint(self) -> None:
        """Draw one frame. A timer calls this, so a flood of events causes no more drawing."""
        if not self.is_running:  # The timer outlives the screens.
            return
        self.main.paint()
        if self.screen is not self.main:
            for box in self.screen.children:  # So that a dialog covers no banner.
                box.styles.margin = (1 + self.main.banner_rows, 0, 1, 0)
            if isinstance(self.focused, Panel):
                self.focused.paint()

    def situation(self) -> When:
        """Return the facts that hold now. They decide which keys work."""
        model, screen, focused = self.model, self.screen, self.focused
        run = model.runs.selected
        record = model.opened.record if model.opened else None
        state = run.status.state if run and run.active else None
        facts = {
            When.PANELS: screen is self.main and not self.main.filtering,
            When.SCROLLING: isinstance(focused, Panel),
            When.WORKFLOWS: isinstance(focused, Workflows),
            When.TRACES: isinstance(focused, Traces),
            When.TREE: isinstance(focused, RunTree),
            When.CHOICES: isinstance(screen, ChoiceDialog),
            When.QUESTION: isinstance(screen, Question),
            When.FORM | When.TYPING: isinstance(focused, Field),
            When.PICKER: isinstance(focused, Field) and bool(focused.choices),
            When.FILTER | When.TYPING: screen is self.main and self.main.filtering,
            When.RUN_LIST: isinstance(focused, RunList) and run is not None,
            VIEWS[model.view]: True,
            When.ENGINE: model.behavior.is_in_use or model.view is View.BEHAVIOR,
            When.BODY: model.behavior.has_body,
            When.SETBACK: bool(run and run.has_not_succeeded and not model.previewing),
            When.PLAN: bool(record and record.plan),
            When.REPEATABLE: bool(record and record.may_start_again),
            When.RESUMABLE: model.resumable,
            When.RELEASABLE: bool(model.releasable),
            When.WARNING: bool(model.warnings or model.unseen_mishaps or model.undelivered),
            When.PROMPT: bool(model.prompts),
            When.PAUSABLE: state in (State.RUNNING, State.QUEUED),
            When.PAUSED: state in (State.PAUSING, State.PAUSED),
            When.SOME_PAUSED: bool(model.paused),
        }
        return reduce(or_, (fact for fact, holds in facts.items() if holds), self._kind)

    async def action_key(self, row: int, name: str) -> None:
        """Run the action of `KEYS[row]` if it applies now, or else pass the key on."""
        key, now = KEYS[row], self.situation()
        if key.when not in now:
            if When.LIVE in now and key.when in now | When.CONTROL:
                self.model.tell("Nothing was sent: this dashboard is read-only.", Tone.BAD)
            raise SkipAction
        await self.run_action(key.action.format(key=name))
        self._keys_to_show = key.when is not When.CONTROL  # A stop key draws no frame of its own.
        self.call_later(self._show_keys)

    def _show_keys(self) -> None:
        """Draw one frame for all the keys that were queued.

        With a frame for each, a key that is held down would keep a stop waiting.
        """
        if self._keys_to_show:
            self._keys_to_show = False
            self.paint()

    def action_move(self, rows: int) -> None:
        if isinstance(self.focused, Panel):
            self.focused.move(rows)

    def action_page(self, direction: int) -> None:
        if isinstance(self.focused, Panel):
            self.focused.move(direction * max(self.focused.size.height - 3, 1))

    def action_jump(self, direction: int) -> None:
        if isinstance(self.focused, Panel):
            self.focused.jump(direction)

    def action_focus_panel(self, direction: int) -> None:
        self.main.zoom(None)
        (self.main.focus_next if direction > 0 else self.main.focus_previous)(Panel)

    def action_focus_number(self, number: int) -> None:
        self.main.focus_number(number)

    def action_fold(self) -> None:
        if isinstance(self.focused, RunTree):
            self.focused.fold()

    def action_zoom(self) -> None:
        self.main.zoom(None if self.main.zoomed else self.main.panel)

    def action_show(self, view: str) -> None:
        self.main.show(View(view))

    def action_filter(self) -> None:
        self.main.open_filter()

    def action_keep_filter(self) -> None:
        self.main.close_filter()

    def action_follow(self) -> None:
        log = self.model.behavior.decisions if self.model.view is View.BEHAVIOR else self.model.log
        if log.frozen:
            log.follow()
        else:
            log.freeze()

    def action_acknowledge(self) -> None:
        """Dismiss the warnings in view, or else a mishap, or else give up undelivered stops."""
        model = self.model
        if model.warnings:
            for key in list(model.warnings)[:SHOWN_WARNINGS]:
                del model.warnings[key]
            return
        if unseen := model.unseen_mishaps:
            del model.mishaps[unseen[0]]
            return
        for delivery in model.undelivered:
            del model.deliveries[delivery.stop]
            model.tell(f"Given up: {delivery.stop.not_delivered}.", Tone.BAD)

    async def action_help(self) -> None:
        if isinstance(self.screen, Help):
            self.screen.dismiss()
        else:
            lasting = When.LIVE | When.CONTROL | When.REPLAY | When.FLEET | When.ENGINE | When.BODY
            never = lasting & ~self.situation()
            await self.push_screen(Help(self.model, ~never))

    def action_confirm(self) -> None:
        self.screen.dismiss(True)

    async def action_back(self) -> None:
        """Undo the innermost of these: a dialog, the filter's field, a zoom, another view."""
        if self.screen is not self.main:
            self.screen.dismiss()
        elif self.main.filtering:
            self.main.close_filter()
            self.main.drop_filter()
        elif self.main.zoomed:
            self.main.zoom(None)
        elif self.model.view is not View.RUNS:
            is_from_history = (
                self.model.view is View.RECORD and self.model.history.search is not None
            )
            self.main.show(View.HISTORY if is_from_history else View.RUNS)
        else:
            self.main.drop_filter()

    def action_leave(self, key: str) -> None:
        """Quit. In a dialog, `q` only closes the dialog."""
        if self.screen is not self.main:
            self.screen.dismiss()
            if key == "q":
                return
        self.leave()

    def leave(self) -> None:
        self.exit()

    def exit_messages(self) -> Iterator[str]:
        """Yield the lines to print in the terminal after the dashboard has closed."""
        yield from ()


async def run_trio(main: Callable[[], Awaitable[None]]) -> None:
    """Run a Trio function on Textual's asyncio loop, in Trio's guest mode.

    Both share one thread, so the model needs no lock. Cancelling this call cancels `main`, and
    waits for it to end.
    """
    loop = asyncio.get_running_loop()
    finished: asyncio.Future[Callable[[], None]] = loop.create_future()
    scope = trio.CancelScope()

    async def cancellable() -> None:
        with scope:
            await main()

    trio.lowlevel.start_guest_run(
        cancellable,
        run_sync_soon_threadsafe=loop.call_soon_threadsafe,
        run_sync_soon_not_threadsafe=loop.call_soon,
        done_callback=lambda outcome: finished.set_result(outcome.unwrap),
        host_uses_signal_set_wakeup_fd=True,
    )
    try:
        await asyncio.shield(finished)
    finally:
        scope.cancel()
        while not finished.done():  # At exit, Textual and then asyncio each cancel this task.
            with suppress(asyncio.CancelledError):
                await asyncio.shield(finished)
        unwrap = finished.result()
        unwrap()
