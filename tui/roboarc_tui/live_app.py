"""The dashboard on a running host: the keys that command it, and an honest way out."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from textual import events

from roboarc.contracts.text import printable
from roboarc_tui.app import Dashboard
from roboarc_tui.components.answer import AnswerDialog
from roboarc_tui.components.dialogs import Question
from roboarc_tui.components.input_field import Field
from roboarc_tui.components.input_form import InputForm
from roboarc_tui.drawing.verdict import verdict
from roboarc_tui.drawing.wording import look_of
from roboarc_tui.keys import KEYS, When
from roboarc_tui.model.notebook import Tone
from roboarc_tui.model.runs import Run
from roboarc_tui.sources.live import Live
from roboarc_tui.sources.workflow_files import WorkflowFiles
from roboarc_tui.stop_keys import StopKeys, StopSent, Targets

OUTCOME_SHOWN_S = 1.0
GIVE_UP_AFTER_S = 5.0


class LiveDashboard(Dashboard):
    def __init__(
        self, url: str, files: WorkflowFiles, *, read_only: bool = False, owns_host: bool = False
    ) -> None:
        live = Live(url, files, read_only=read_only)
        super().__init__(live.model, When.LIVE if read_only else When.LIVE | When.CONTROL, live.run)
        self._connection, self._commands = live.connection, live.commands
        self._stop_line = live.stop_line
        self._stop_keys = StopKeys(live.stop_line)
        self.driver_class = self._stop_keys.driver()
        self._owns_host = owns_host
        self._last_inputs: dict[Path, dict[str, Any]] = {}
        self._leaving = False
        self._interrupted: list[Run] = []

    def on_load(self) -> None:
        self._stop_line.open()

    def on_unmount(self) -> None:
        self._stop_line.close()

    async def on_event(self, event: events.Event) -> None:
        await super().on_event(event)
        self._stop_keys.handled(event)

    def paint(self) -> None:
        super().paint()
        self._stop_keys.drawn(self._stop_targets() if self.is_running else {})

    def _stop_targets(self) -> Targets:
        now, run = self.situation(), self.model.runs.selected
        by_action: dict[str, Run | None] = {"stop_all": None}
        starting = self._commands.starting or isinstance(self.screen, InputForm)
        if run is not None and run.active and not starting:
            by_action["cancel"] = run
        return {
            name: by_action[key.action]
            for key in KEYS
            if key.action in by_action and key.when in now
            for name in key.usable(now)
        }

    def on_stop_sent(self, sent: StopSent) -> None:
        self._commands.see_stop_through(sent.run, sent.reply)
        if sent.run is None:
            self._close_dialogs()

    async def action_start(self) -> None:
        offer = self.model.offers.selected
        if offer is None or self.model.quitting:
            return
        if offer.reasons or offer.workflow is None:
            self.model.tell(f"Not started: {offer.reasons[0]}", Tone.BAD)
        elif not self._host_answers("Not started"):
            return
        elif not offer.workflow.inputs:
            self._commands.start(offer.path, {})
        else:

            def start(inputs: dict[str, Any] | None) -> None:
                if inputs is not None:
                    self._last_inputs[offer.path] = inputs
                    self._commands.start(offer.path, inputs)

            places = list(self.model.layout.floor_plan.places)
            last = self._last_inputs.get(offer.path, {})
            form = InputForm(offer.workflow, places, last, self._commands.validate)
            await self.push_screen(form, start)

    def _host_answers(self, otherwise: str) -> bool:
        """A frozen host would move the robot when it thaws, with nobody ready."""
        if self.model.stale:
            self.model.tell(f"{otherwise}: the host is not answering.", Tone.BAD)
        return not self.model.stale

    def action_pick(self, direction: int) -> None:
        if isinstance(self.focused, Field):
            self.focused.call_later(self.focused.pick, direction)  # Behind what has been typed.

    def action_pause(self) -> None:
        if (run := self.model.runs.selected) is not None:
            self._commands.pause(run)

    def action_continue(self) -> None:
        if (run := self.model.runs.selected) is not None and self._host_answers("Not continued"):
            self._commands.continue_(run)

    async def action_answer(self) -> None:
        prompt = self.model.prompts[0]

        def answer(choice: str | None) -> None:
            if choice is not None and self._host_answers("Not answered"):
                self._commands.answer(prompt, choice)

        self.main.leave_workflows()
        await self.push_screen(AnswerDialog(self.model, prompt), answer)

    def action_choose(self, number: int | None) -> None:
        if isinstance(self.screen, AnswerDialog):
            self.screen.choose(number)

    def action_cancel(self) -> None:
        self._commands.cancel_selected()
        if isinstance(self.screen, InputForm):  # The host has yet to pass its inputs.
            self.screen.dismiss()
            self.model.tell("Not started.")

    def action_stop_all(self) -> None:
        self._commands.stop_all()
        self._close_dialogs()

    def _close_dialogs(self) -> None:
        while self.screen is not self.main:  # Whatever was being asked, the answer is now no.
            self.screen.dismiss()

    async def action_resume(self) -> None:
        text = "Lift the stop-all? Rules, and runs from any client, can then move the robot again."
        await self._ask("Resume", text, self._commands.resume)

    async def action_release(self) -> None:
        barred = [resource for resource in self.model.resources if resource.quarantine]
        resource = self.model.resource if self.model.resource in barred else barred[0]
        assert resource is not None
        assert resource.quarantine is not None
        text = (
            f"Release {resource.name}? Node {resource.quarantine.node_id} never confirmed its "
            f"stop. Say yes only if you can see that {resource.name} is at rest."
        )
        await self._ask("Release", text, lambda: self._commands.release(resource.name))

    async def _ask(self, title: str, text: str, act: Callable[[], None]) -> None:
        await self.push_screen(Question(title, text), lambda yes: act() if yes else None)

    def action_export(self) -> None:
        if (run := self.model.runs.selected) is not None:
            self._commands.export(run)
        else:
            self.model.tell("There is no run to export.", Tone.WARNING)

    def action_sense(self, name: str) -> None:
        self._commands.sense(name)

    def leave(self) -> None:
        if not (self._owns_host and self._busy) or (self.model.quitting and self.model.stale):
            self._exit_with_outcome()
        elif self.model.quitting:
            self._commands.stop_all()
        else:
            self.model.quitting = True
            self.set_interval(0.05, self._wind_down)

    @property
    def _busy(self) -> bool:
        return bool(self.model.runs.active) or self._commands.starting

    def _wind_down(self) -> None:
        """Cancel what is active, and whatever else a rule or a client starts meanwhile."""
        for run in (*self.model.runs.queue, *self.model.runs.under_way):  # So that none is let in.
            if run not in self._interrupted:
                self._interrupted.append(run)
                self._commands.cancel(run)
                self.model.watch(run)
        if not self._leaving and (not self._busy or self._connection.age > GIVE_UP_AFTER_S):
            self._leaving = True
            self.set_timer(OUTCOME_SHOWN_S, self._exit_with_outcome)

    def _exit_with_outcome(self) -> None:
        unsure = (run.active or run.lost or run.status.unconfirmed for run in self._interrupted)
        self.exit(return_code=1 if any(unsure) else 0)

    def last_words(self) -> Iterator[str]:
        """How the runs ended that quitting cancelled, for the terminal that is left behind."""
        for run in self._interrupted:
            run.lost = run.lost or run.active
            look = look_of(run.status, run)
            yield printable(
                f"{look.glyph} {look.word} {run.name}: {verdict(run, self._connection.now())}"
            )
