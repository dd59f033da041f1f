"""The dashboard on a running host: the keys that command it, and what quitting does."""

from collections.abc import Callable, Iterator

from textual import events

from roboarc.contracts.results import State
from roboarc.contracts.status import WHOLE_ROBOT, Alarm
from roboarc.contracts.text import clip, printable
from roboarc.fleet.file import Member
from roboarc.view.words import Tone
from roboarc_tui.app import Dashboard
from roboarc_tui.components.dialogs import ChoiceDialog, Question
from roboarc_tui.components.history import filters
from roboarc_tui.components.input_form import Field, InputForm
from roboarc_tui.drawing.wording import look_of, sentence_of
from roboarc_tui.keys import KEYS, When
from roboarc_tui.model.connection import STOP_ALL, StopRequest
from roboarc_tui.model.dashboard import View
from roboarc_tui.model.history import OpenRun
from roboarc_tui.model.runs import TrackedRun
from roboarc_tui.on_screen import OnScreen
from roboarc_tui.sources.live import LiveSource
from roboarc_tui.sources.workflow_files import WorkflowFiles
from roboarc_tui.starts import Starts
from roboarc_tui.stop_keys import StopKeys, StopSent, Targets, driver_through

OUTCOME_SHOWN_S = 1.0
GIVE_UP_AFTER_S = 5.0


class LiveDashboard(Dashboard):
    """The dashboard of a host, given by its URL or as a fleet's robot.

    With `owns_host`, quitting ends the runs under way.
    """

    def __init__(
        self,
        host: str | Member,
        files: WorkflowFiles,
        *,
        read_only: bool = False,
        owns_host: bool = False,
    ) -> None:
        live = LiveSource(host, files, read_only=read_only)
        super().__init__(live.model, When.LIVE if read_only else When.LIVE | When.CONTROL, live.run)
        self._connection, self._commands = live.connection, live.commands
        self._stop_sender = live.stop_sender
        self._stop_keys = StopKeys(live.stop_sender)
        self.driver_class = driver_through(self._stop_keys.read)
        self._owns_host = owns_host
        self._on_screen = OnScreen(self.model)
        self._starts = Starts(self, live.commands, self._on_screen)
        self._rung_for: set[str] = set()
        self._leaving = False
        self._interrupted: list[TrackedRun] = []
        self._held_back: set[TrackedRun] = set()

    def on_load(self) -> None:
        self._stop_sender.open()

    def on_unmount(self) -> None:
        self._stop_sender.close()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown):
            self._on_screen.pressed_at = event.time
        await super().on_event(event)
        self._stop_keys.handled(event)

    def paint(self) -> None:
        """Draw one frame, and note what it showed: the targets of the stop keys, and the status."""
        super().paint()
        self._stop_keys.drawn(self._stop_targets() if self.is_running else {})
        self._on_screen.note_frame()
        prompts = {prompt.id for prompt in self.model.prompts}
        if self.is_running and prompts - self._rung_for:
            self.bell()
        self._rung_for = prompts

    def _stop_targets(self) -> Targets:
        """Return the stop request that each key would send now."""
        now, run = self.situation(), self.model.runs.selected
        by_action: dict[str, StopRequest] = {"stop_all": STOP_ALL}
        starting = self._commands.starting or isinstance(self.screen, InputForm)
        if run is not None and run.active and not starting:
            by_action["cancel"] = StopRequest("cancel", run)
        return {
            name: by_action[key.action]
            for key in KEYS
            if key.action in by_action and key.when in now
            for name in key.usable(now)
        }

    def on_stop_sent(self, sent: StopSent) -> None:
        self._commands.track_stop(sent.request, sent.reply)
        if sent.request == STOP_ALL:
            self._close_dialogs()

    async def action_start(self) -> None:
        await self._starts.start_selected()

    def action_do_what_remains(self, number: int) -> None:
        self._starts.do_what_remains(number)

    def action_start_again(self) -> None:
        self._starts.start_again()

    def action_open_run(self) -> None:
        """Show the record of the run at the cursor, of the history or else of Runs."""
        card, run = self.model.history.selected, self.model.runs.selected
        run_id = (card and card.run_id) if self.model.view is View.HISTORY else (run and run.id)
        if run_id:
            self.model.mishaps.pop(self.model.runs.get(run_id), None)
            self.main.show(View.RECORD)
            self.model.opened = OpenRun(run_id)

    def action_turn(self, direction: int) -> None:
        (self.model.opened or self.model.history).turn(direction)

    async def action_filter_history(self, number: int) -> None:
        history, (title, field, choices) = self.model.history, filters(self.model)[number - 1]

        def narrow(choice: str | None) -> None:
            if choice is not None and history.search is not None:
                history.look_for(history.search._replace(cursors=(), **{field: choices[choice]}))

        dialog = ChoiceDialog(self.model, "History", f"Which {title}?", list(choices))
        await self.push_screen(dialog, narrow)

    def action_pick(self, direction: int) -> None:
        if isinstance(self.focused, Field):
            self.focused.call_later(self.focused.pick, direction)  # After the queued typing.

    def action_pause(self) -> None:
        if (run := self.model.runs.selected) is not None:
            self._commands.pause(run)

    def action_continue(self) -> None:
        if (run := self.model.runs.selected) and (
            seen := self._on_screen.status_seen("Not continued")
        ):
            self._commands.continue_(run, seen.ts)

    def action_continue_all(self) -> None:
        if (seen := self._on_screen.status_seen("Not continued")) is None:
            return

        def continue_all() -> None:
            if self._on_screen.host_answers("Not continued"):
                self._commands.continue_all(seen.ts)

        names = clip(", ".join(f"“{run.name}”" for run in self.model.paused), 300)
        text = (
            f"Let every paused run go on, each in its turn? The robot may move. They are {names}."
        )
        self._ask("Continue all", text, continue_all)

    async def action_answer(self) -> None:
        prompt = self.model.prompts[0]

        def answer(choice: str | None) -> None:
            if choice is not None and self._on_screen.host_answers("Not answered"):
                self._commands.answer(prompt, choice)

        def remark() -> str:
            return "" if prompt in self.model.prompts else "This prompt has closed."

        self.main.leave_workflows()
        title = f"{self.model.runs.name_of(prompt.run_id)} asks"
        dialog = ChoiceDialog(self.model, title, prompt.text, prompt.choices, remark)
        await self.push_screen(dialog, answer)

    def action_choose(self, number: int | None) -> None:
        if isinstance(self.screen, ChoiceDialog):
            self.screen.choose(number)

    def action_cancel(self) -> None:
        self._commands.cancel_selected()
        if isinstance(self.screen, InputForm):  # The host has yet to answer its start.
            self.screen.dismiss()

    def action_stop_all(self) -> None:
        self._commands.stop_all()
        self._close_dialogs()

    def _close_dialogs(self) -> None:
        while self.screen is not self.main:  # Whatever was being asked, the answer is now no.
            self.screen.dismiss()

    def action_resume(self) -> None:
        if (seen := self._on_screen.status_seen("Not resumed")) is None:
            return
        if seen.resume_refusal:
            self.model.tell(f"Not resumed: {seen.resume_refusal}", Tone.BAD)
            return

        def resume() -> None:
            if self._on_screen.host_answers("Not resumed"):
                self._commands.resume(seen.ts)

        doubt = f"{seen.headline}. {seen.detail} " if seen.stopped and seen.alarms else ""
        if seen.stopped:
            text = "Lift the stop-all? Rules, and runs from any client, can then move the robot."
        else:
            text = "Lift the standstill? Rules and behaviors can then move the robot."
        self._ask("Resume", doubt + text, resume)

    async def action_release(self) -> None:
        if (seen := self._on_screen.status_seen("Not released")) is None:
            return
        alarms = {
            str(each.release): self._alarms_of(each.release) for each in self.model.releasable
        }

        def ask(name: str | None) -> None:
            if name is not None:
                self._ask_to_release(name, alarms[name], seen.ts)

        if len(alarms) == 1:
            ask(*alarms)
        else:
            self.main.leave_workflows()
            text = "Which of these have you seen at rest?"
            await self.push_screen(ChoiceDialog(self.model, "Release", text, list(alarms)), ask)

    def _alarms_of(self, name: str | None) -> dict[Alarm, float]:
        """Return the alarms that a release of `name` would end, and when each began."""
        return {each: at for each, at in self.model.alarms_since.items() if each.release == name}

    def _ask_to_release(self, name: str, alarms: dict[Alarm, float], seen: float) -> None:
        def release() -> None:
            if self._alarms_of(name) != alarms:
                self.model.tell(f"Not released: the alarm for {name} has changed.", Tone.BAD)
            elif self._on_screen.host_answers("Not released"):
                self._commands.release(name, seen)

        what = "the whole robot" if name == WHOLE_ROBOT else name
        why = " ".join(alarm.text for alarm in alarms)
        text = f"Release {what}? Say yes only if you can see that it is at rest. {clip(why, 300)}"
        self._ask("Release", text, release)

    def _ask(self, title: str, text: str, act: Callable[[], None]) -> None:
        """Ask a question, and call `act` if the answer is yes."""
        self.push_screen(Question(title, text), lambda yes: act() if yes else None)

    def action_export(self) -> None:
        if (run := self.model.runs.selected) is not None:
            self._commands.export(run)
        else:
            self.model.tell("There is no run to export.", Tone.WARNING)

    def action_sense(self, name: str) -> None:
        self._commands.sense(name)

    def leave(self) -> None:
        """Quit. On a host of our own, end the runs first; a second call sends a stop-all.

        The queue is left to the host, which keeps it if it has a store.
        """
        if not (self._owns_host and self._busy) or (self.model.quitting and self.model.stale):
            self._exit_with_outcome()
        elif self.model.quitting:
            self._commands.stop_all()
        else:
            self.model.quitting = True
            self.set_interval(0.05, self._cancel_before_exit)

    @property
    def _busy(self) -> bool:
        return bool(self.model.runs.to_end) or self._commands.starting

    def _cancel_before_exit(self) -> None:
        """Cancel each run under way, even one that starts meanwhile, and exit once none is."""
        if self._hold_back_the_queue():
            return
        for run in self.model.runs.to_end:
            if run not in self._interrupted:
                self._interrupted.append(run)
                self._commands.cancel(run)
                self.model.watch(run)
        if not self._leaving and (not self._busy or self._connection.age > GIVE_UP_AFTER_S):
            self._leaving = True
            self.set_timer(OUTCOME_SHOWN_S, self._exit_with_outcome)

    def _hold_back_the_queue(self) -> bool:
        """Pause the queue, lest a run start when another ends. Return True until that is done."""
        if not self._commands.pausing_the_queue:
            queued = (run for run in self.model.runs.queue if run.status.state is State.QUEUED)
            if fresh := [run for run in queued if run not in self._held_back]:
                self._held_back.update(fresh)
                self._commands.pause_the_queue(fresh)
        return self._commands.pausing_the_queue

    def _exit_with_outcome(self) -> None:
        unsure = (run.active or run.lost or run.status.unconfirmed for run in self._interrupted)
        self.exit(return_code=1 if any(unsure) else 0)

    @property
    def return_code(self) -> int | None:
        """The exit code, which is also 1 if a stop was not delivered.

        That is known only after the stop sender has closed, and so after `exit`.
        """
        return super().return_code or (1 if any(self._commands.stops.undelivered()) else 0)

    def exit_messages(self) -> Iterator[str]:
        """Yield the stops left undelivered, and how the runs ended that quitting cancelled."""
        for stop in self._commands.stops.undelivered():
            yield printable(f"! {stop.not_delivered}")
        for run in self._interrupted:
            run.lost = run.lost or run.active
            look = look_of(run.status, run)
            sentence = sentence_of(run, self.model)
            yield printable(f"{look.glyph} {look.word} {run.name}: {sentence}")
