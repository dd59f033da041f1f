"""The ways to a new run, each with its form or its question: a workflow, or an ended run again."""

from functools import partial

from roboarc.contracts.manifest import with_defaults
from roboarc.view.plans import Choice
from roboarc.view.words import Tone
from roboarc_tui.app import Dashboard
from roboarc_tui.components.dialogs import Question
from roboarc_tui.components.input_form import InputForm, Inputs
from roboarc_tui.model.dashboard import View
from roboarc_tui.model.offers import Offer
from roboarc_tui.on_screen import OnScreen
from roboarc_tui.sources.commands import Answered, Commands

NOT_STARTED = "Not started"


class Starts:
    def __init__(self, app: Dashboard, commands: Commands, on_screen: OnScreen) -> None:
        self._app = app
        self._model = app.model
        self._commands = commands
        self._on_screen = on_screen

    async def start_selected(self) -> None:
        """Start the selected workflow, or open its form."""
        model, offer = self._model, self._model.offers.selected
        if model.quitting:
            return
        if offer is None or offer.reasons:
            why = offer.reasons[0] if offer else "no workflow is selected."
            model.tell(f"{NOT_STARTED}: {why}", Tone.BAD)
        elif not offer.inputs:
            self._start(offer, {}, lambda _: None)
        elif self._on_screen.host_answers(NOT_STARTED):
            await self._open_form(offer)

    async def _open_form(self, offer: Offer) -> None:
        is_sent = False

        def submit(inputs: Inputs, then: Answered) -> None:
            nonlocal is_sent
            is_sent = True
            self._start(offer, inputs, then)

        def closed(is_taken: bool | None) -> None:
            if is_sent and not is_taken and self._commands.starting:  # The operator went back.
                self._commands.cancel_selected()

        places = list(self._model.layout.floor_plan.places)
        await self._app.push_screen(InputForm(offer, places, submit), closed)

    def _start(self, offer: Offer, inputs: Inputs, then: Answered) -> None:
        """Start a workflow. Ask first if that may repeat an active run, as a bouncing key would."""

        def start(yes: bool | None) -> None:
            if yes and self._on_screen.host_answers(NOT_STARTED):
                seen = self._on_screen.at_the_press()  # None just after the dashboard has opened.
                self._commands.start(offer, inputs, seen.ts if seen else None, then)
            else:
                then([f"{NOT_STARTED}."])

        whole = with_defaults(offer.inputs, inputs)
        active = (run.status.started for run in self._model.runs.active.values())
        if any(  # A run with no workflow id is one whose first event has yet to come.
            not it.workflow_id or (it.workflow_id, it.inputs or {}) == (offer.workflow_id, whole)
            for it in active
        ):
            text = f"A run of “{offer.name}” has not ended. Start another?"
            self._app.push_screen(Question("Start again", text), start)
        else:
            start(True)

    def do_what_remains(self, number: int) -> None:
        """Ask whether to go on from the open run, by the choice of its plan with this number."""
        record = self._model.opened and self._model.opened.record
        if record and record.plan and number <= len(record.plan.choices):
            self._ask_to_resubmit("Do what remains", record.plan.choices[number - 1])

    def start_again(self) -> None:
        self._ask_to_resubmit("Start again", None)

    def _ask_to_resubmit(self, title: str, choice: Choice | None) -> None:
        record = self._model.opened and self._model.opened.record
        if not record or (seen := self._on_screen.status_seen(NOT_STARTED)) is None:
            return
        card, active = record.card, self._model.runs.active.values()
        what = choice.label if choice else "Do all of it again, from the beginning"
        text = f"“{card.name}”{card.inputs and f' ({card.inputs})'}: {what}? The robot may move."
        if any(run.status.started.workflow_id == card.workflow_id for run in active):
            text += " Another run of it has not ended."
        send = partial(self._commands.resubmit, card, choice, seen.ts)

        def answered(yes: bool | None) -> None:
            if yes and not self._model.quitting and self._on_screen.host_answers(NOT_STARTED):
                send()
                self._app.main.show(View.RUNS)
                self._app.main.leave_workflows()

        self._app.push_screen(Question(title, text), answered)
