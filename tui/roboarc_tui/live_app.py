"""The dashboard on a running host: the keys that command it, and an honest way out."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from roboarc.contracts.text import printable
from roboarc_tui.app import Dashboard
from roboarc_tui.components.dialogs import Question
from roboarc_tui.components.input_form import InputForm
from roboarc_tui.drawing.verdict import verdict
from roboarc_tui.drawing.wording import look_of
from roboarc_tui.keys import When
from roboarc_tui.model.journal import Tone
from roboarc_tui.model.runs import Run
from roboarc_tui.sources.live import Live
from roboarc_tui.sources.workflow_files import WorkflowFiles

OUTCOME_SHOWN_S = 1.0
GIVE_UP_AFTER_S = 5.0


class LiveDashboard(Dashboard):
    def __init__(
        self, url: str, files: WorkflowFiles, *, read_only: bool = False, owns_host: bool = False
    ) -> None:
        live = Live(url, files, read_only=read_only)
        super().__init__(live.model, When.LIVE if read_only else When.LIVE | When.CONTROL, live.run)
        self._link, self._commands = live.link, live.commands
        self._owns_host = owns_host
        self._last_inputs: dict[Path, dict[str, Any]] = {}
        self._leaving = False
        self._interrupted: list[Run] = []

    async def action_start(self) -> None:
        offer = self.model.offers.selected
        if offer is None or self.model.quitting:
            return
        if offer.reasons or offer.workflow is None:
            self.model.tell(f"Not started: {offer.reasons[0]}", Tone.BAD)
        elif self.model.stale:  # A frozen host would start it when it thaws, with nobody ready.
            self.model.tell("Not started: the host is not answering.", Tone.BAD)
        elif not offer.workflow.inputs:
            self._commands.start(offer.path, {})
        else:

            def start(inputs: dict[str, Any] | None) -> None:
                if inputs is not None:
                    self._last_inputs[offer.path] = inputs
                    self._commands.start(offer.path, inputs)

            form = InputForm(offer.workflow, self._last_inputs.get(offer.path, {}))
            await self.push_screen(form, start)

    def action_cancel(self) -> None:
        self._commands.cancel_selected()

    def action_stop_all(self) -> None:
        self._commands.stop_all()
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
        for run in self.model.runs.active.values():
            if run not in self._interrupted:
                self._interrupted.append(run)
                self._commands.cancel(run)
                self.model.watch(run)
        if not self._leaving and (not self._busy or self._link.age > GIVE_UP_AFTER_S):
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
                f"{look.glyph} {look.word} {run.name}: {verdict(run, self._link.now())}"
            )
