"""Asks for a workflow's inputs, and closes only once the host has found them good."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Input, Label

from roboarc.contracts.base import encode
from roboarc.contracts.manifest import TEXT_TYPES, ValueSpec, completed, type_name
from roboarc.contracts.text import printable
from roboarc.contracts.workflow import Workflow

SHOWN_CHOICES = 7

SHOWN_ERRORS = 3

Inputs = dict[str, Any]
Validate = Callable[[Workflow, Inputs, Callable[[list[str]], object]], None]
"""Returns at once, and later calls back with the host's error messages."""


class Field(Input):
    """One input of a workflow: a line of text, with a picker if its values can be listed.

    In a list of choices, commas part the items, and the picker changes the last one.
    """

    def __init__(self, name: str, spec: ValueSpec, places: Sequence[str], last: Any) -> None:
        self.input_name, self.spec = name, spec
        self.choices = [_text(choice) for choice in _choices(spec.items or spec, places)]
        if spec.items and any("," in choice or choice[:1] == "[" for choice in self.choices):
            self.choices = []  # Only JSON can tell such items apart.
        self._has_commas = bool(spec.items and self.choices)
        self.picker = Label(markup=False, classes="picker")
        self.picker.display = bool(self.choices)
        self.error_label = Label(markup=False, classes="complaint")
        self.error_label.display = False
        super().__init__(
            self._format(last),
            placeholder=self._format(spec.default),
            suggester=SuggestFromList(self.choices),
            compact=True,
        )

    def caption(self) -> Text:
        spec = self.spec
        hints = [type_name(spec)]
        if spec.items or spec.fields:
            hints.append("with commas" if self._has_commas else "as JSON")
        if spec.minimum is not None:
            hints.append(f"≥ {spec.minimum:g}")
        if spec.maximum is not None:
            hints.append(f"≤ {spec.maximum:g}")
        if spec.default is None:
            hints.append("required")
        about = f"\n{printable(spec.description)}" if spec.description else ""
        title = printable(spec.title or self.input_name)
        return Text.assemble((title, "bold"), (f"  {', '.join(hints)}{about}", "dim"))

    def pick(self, direction: int) -> None:
        """Put the next choice (1), or the previous one (-1), in the field."""
        before, at = self._position()
        at = min(direction, 0) if at is None else at + direction
        self.value = before + self.choices[at % len(self.choices)]
        self.cursor_position = len(self.value)

    def on_mount(self) -> None:
        self.watch(self, "value", self._draw_picker)

    def _draw_picker(self) -> None:
        _, at = self._position()
        first = max(min((at or 0) - SHOWN_CHOICES // 2, len(self.choices) - SHOWN_CHOICES), 0)
        shown = [
            Text(f"[{choice}]", "bold") if index == at else Text(choice, "dim")
            for index, choice in enumerate(self.choices[first : first + SHOWN_CHOICES], first)
        ]
        if more := len(self.choices) - len(shown):
            shown.append(Text(f"and {more} more", "dim italic"))
        self.picker.update(Text("  ").join([Text("↑↓"), *shown]))

    def _position(self) -> tuple[str, int | None]:
        """Return the text before the picker's item, and that item's index among the choices."""
        if self._has_commas:
            before, comma, item = self.value.rpartition(",")
            before, item = f"{before}, " if comma else "", item.strip()
        else:
            before, item = "", self.value or self.placeholder
        return before, self.choices.index(item) if item in self.choices else None

    def read(self) -> Any:
        """Return the value that was typed, or None if the field is blank."""
        if not (text := self.value.strip()):
            return None
        if self.spec.items and self._has_commas and not text.startswith("["):
            items = filter(None, map(str.strip, text.split(",")))
            return [_parse(item, self.spec.items) for item in items]
        return _parse(self.value, self.spec)

    def check(self) -> bool:
        """Return whether the value is good, and show what is wrong if it is not."""
        if (value := self.read()) is not None:
            problem = self.spec.problem(completed(self.spec, value))
        else:
            problem = "is required." if self.spec.default is None else None
        self.error_label.update(printable(f"✗ {self.input_name} {problem}"))
        self.error_label.display = problem is not None
        return problem is None

    def _format(self, value: Any) -> str:
        if self._has_commas and isinstance(value, list) and value:
            return ", ".join(map(_text, value))
        return "" if value is None else _text(value)


def _choices(spec: ValueSpec, places: Sequence[str]) -> Sequence[object]:
    if spec.enum:
        return spec.enum
    return places if spec.type == "map_location" else [True, False] * (spec.type == "boolean")


def _parse(text: str, spec: ValueSpec) -> Any:
    """Convert text to a value. Text that does not parse is returned, for `check` to refuse."""
    if spec.type in TEXT_TYPES:
        return text
    try:
        if spec.items or spec.fields:
            return msgspec.json.decode(text)
        return msgspec.json.decode(text.lower(), type=bool | int | float)
    except (msgspec.DecodeError, RecursionError):
        return text


def _text(value: object) -> str:
    return printable(value) if isinstance(value, str) else encode(value).decode()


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
        self._errors = Label(markup=False, classes="complaint errors")
        self._errors.display = False
        self._submitted_from: Widget | None = None

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as box:
            box.border_title = Text(printable(f"Start {self._workflow.name}"))
            box.border_subtitle = "enter starts it · esc goes back"
            for field in self._fields:
                yield Label(field.caption(), classes="caption")
                yield from (field, field.picker, field.error_label)
            yield self._errors

    def on_input_submitted(self) -> None:
        if wrong := [field for field in self._fields if not field.check()]:
            wrong[0].focus()
        elif self._submitted_from is None:
            values = {field.input_name: field.read() for field in self._fields}
            inputs = {name: value for name, value in values.items() if value is not None}
            self._submitted_from = self.focused
            self.set_focus(None)  # From here on, `c` and `x` are stops and not text.
            self._validate(
                self._workflow,
                inputs,
                lambda said: self.call_later(self._on_validated, inputs, said),
            )

    def _on_validated(self, inputs: Inputs, errors: list[str]) -> None:
        if not errors and self.is_active:
            self.dismiss(inputs)
            return
        lines = (printable(f"✗ {text}") for text in errors[:SHOWN_ERRORS])
        self._errors.update("\n".join(lines))
        self._errors.display = True
        self.set_focus(self._submitted_from)
        self._submitted_from = None
        self.call_after_refresh(self._errors.scroll_visible, animate=False)
