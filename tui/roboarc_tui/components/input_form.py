"""Asks for a workflow's inputs, and closes only once the host has found them good."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Label

from roboarc.contracts.text import printable
from roboarc.contracts.workflow import Workflow
from roboarc_tui.components.input_field import Field

Inputs = dict[str, Any]
Validate = Callable[[Workflow, Inputs, Callable[[list[str]], object]], None]
"""Returns at once, and later calls back with the host's objections."""

SHOWN_OBJECTIONS = 3


class InputForm(ModalScreen[Inputs]):
    def __init__(
        self, workflow: Workflow, places: Sequence[str], last: Mapping[str, Any], validate: Validate
    ) -> None:
        super().__init__()
        self._workflow = workflow
        self._validate = validate
        self._fields = [
            Field(name, spec, places, last.get(name)) for name, spec in workflow.inputs.items()
        ]
        self._objections = Label(markup=False, classes="complaint objections")
        self._objections.display = False
        self._submitted_from: Widget | None = None

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as box:
            box.border_title = Text(printable(f"Start {self._workflow.name}"))
            box.border_subtitle = "enter starts it · esc goes back"
            for field in self._fields:
                yield Label(field.caption(), classes="caption")
                yield from (field, field.picker, field.complaint)
            yield self._objections

    def on_input_submitted(self) -> None:
        if wrong := [field for field in self._fields if not field.check()]:
            wrong[0].focus()
        elif self._submitted_from is None:
            values = {field.input_name: field.read() for field in self._fields}
            inputs = {name: value for name, value in values.items() if value is not None}
            self._submitted_from = self.focused
            self.set_focus(None)  # From here on, `c` and `x` are stops and not text.
            self._validate(
                self._workflow, inputs, lambda said: self.call_later(self._judged, inputs, said)
            )

    def _judged(self, inputs: Inputs, objections: list[str]) -> None:
        if not objections and self.is_active:
            self.dismiss(inputs)
            return
        lines = (printable(f"✗ {text}") for text in objections[:SHOWN_OBJECTIONS])
        self._objections.update("\n".join(lines))
        self._objections.display = True
        self.set_focus(self._submitted_from)
        self._submitted_from = None
        self.call_after_refresh(self._objections.scroll_visible, animate=False)
