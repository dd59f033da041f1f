"""Asks for a workflow's inputs before it starts."""

from collections.abc import Mapping
from typing import Any

import msgspec
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widgets import Input, Label

from roboarc.contracts.manifest import TEXT_TYPES, ValueSpec
from roboarc.contracts.text import printable
from roboarc.contracts.workflow import Workflow


class Field(Input):
    def __init__(self, name: str, spec: ValueSpec, last: Any) -> None:
        choices = [True, False] if spec.type == "boolean" else spec.enum or ()
        super().__init__(
            "" if last is None else _text(last),
            placeholder="" if spec.default is None else _text(spec.default),
            suggester=SuggestFromList(map(_text, choices)),
            compact=True,
        )
        self.input_name, self.spec = name, spec
        self.complaint = Label(markup=False, classes="complaint")
        self.complaint.display = False

    def read(self) -> Any:
        """The typed value, or None for a blank. What is not JSON stays text, to be refused."""
        if not self.value.strip():
            return None
        if self.spec.type in TEXT_TYPES:
            return self.value
        try:
            return msgspec.json.decode(self.value.lower(), type=bool | int | float)
        except msgspec.DecodeError:
            return self.value

    def check(self) -> bool:
        if (value := self.read()) is not None:
            problem = self.spec.problem(value)
        else:
            problem = "is required." if self.spec.default is None else None
        self.complaint.update(printable(f"✗ {self.input_name} {problem}"))
        self.complaint.display = problem is not None
        return problem is None


class InputForm(ModalScreen[dict[str, Any]]):
    def __init__(self, workflow: Workflow, last: Mapping[str, Any]) -> None:
        super().__init__()
        self._name_of_workflow = workflow.name
        self._fields = [Field(name, spec, last.get(name)) for name, spec in workflow.inputs.items()]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as box:
            box.border_title = Text(printable(f"Start {self._name_of_workflow}"))
            box.border_subtitle = "enter starts it · esc goes back"
            for field in self._fields:
                yield Label(_caption(field.input_name, field.spec), classes="caption")
                yield field
                yield field.complaint

    def on_input_submitted(self) -> None:
        if wrong := [field for field in self._fields if not field.check()]:
            wrong[0].focus()
        elif self.is_active:
            values = {field.input_name: field.read() for field in self._fields}
            self.dismiss({name: value for name, value in values.items() if value is not None})


def _caption(name: str, spec: ValueSpec) -> Text:
    hints = [" | ".join(map(_text, spec.enum)) if spec.enum else spec.type]
    if spec.minimum is not None:
        hints.append(f"≥ {spec.minimum:g}")
    if spec.maximum is not None:
        hints.append(f"≤ {spec.maximum:g}")
    if spec.default is None:
        hints.append("required")
    about = f"\n{printable(spec.description)}" if spec.description else ""
    return Text.assemble(
        (printable(spec.title or name), "bold"), (f"  {', '.join(hints)}{about}", "dim")
    )


def _text(value: object) -> str:
    return printable(value) if isinstance(value, str) else msgspec.json.encode(value).decode()
