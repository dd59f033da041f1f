"""Asks for a workflow's inputs, and closes only once the host has taken them."""

from collections.abc import Callable, Sequence
from typing import Any

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Input, Label

from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.text import clip, printable
from roboarc.view import phrases
from roboarc_tui.drawing.typed_values import choices_of, how_to_write, read, written
from roboarc_tui.model.offers import Offer

SHOWN_CHOICES = 7
SHOWN_ERRORS = 3
READ_BACK_CHARS = 150

Inputs = dict[str, Any]
Submit = Callable[[Inputs, Callable[[list[str]], object]], None]
"""Returns at once, and later calls back with the reasons why nothing has started, if any."""


class Field(Input):
    """One input of a workflow: a line of text, with a picker if its values can be listed.

    In a list of choices, commas part the items, and the picker changes the last one.
    """

    def __init__(self, name: str, spec: ValueSpec, places: Sequence[str]) -> None:
        self.input_name, self.spec = name, spec
        self._title = printable(phrases.capital(phrases.title_of(name, spec)))
        self._values = choices_of(spec.items or spec, places)
        if spec.items and any("," in choice or choice[:1] == "[" for choice in self._values):
            self._values = {}  # Only JSON can tell such items apart.
        self.choices = list(self._values)
        self._has_commas = bool(spec.items and self.choices)
        self._read_back: str | None = None
        self._lost_lines = False
        self.picker = Label(markup=False, classes="picker")
        self.picker.display = bool(self.choices)
        self.remark = Label(markup=False)
        self.remark.display = False
        super().__init__(
            placeholder=self._default(), suggester=SuggestFromList(self.choices), compact=True
        )

    def _default(self) -> str:
        spec = self.spec
        if self._has_commas and spec.items and spec.default:
            return ", ".join(written(item, spec.items) for item in spec.default)
        return "" if spec.default is None else written(spec.default, spec)

    def caption(self) -> Text:
        spec = self.spec
        hints = [how_to_write(spec)]
        if spec.items or spec.fields:
            hints.append("with commas" if self._has_commas else "as JSON")
        if spec.default is None:
            hints.append("required")
        about = f"\n{printable(spec.description)}" if spec.description else ""
        return Text.assemble((self._title, "bold"), (f"  {', '.join(hints)}{about}", "dim"))

    def pick(self, direction: int) -> None:
        """Put the next choice (1), or the previous one (-1), in the field."""
        before, at = self._position()
        at = min(direction, 0) if at is None else at + direction
        self.value = before + self.choices[at % len(self.choices)]
        self.cursor_position = len(self.value)

    def on_mount(self) -> None:
        self.watch(self, "value", self._on_edit)

    def on_paste(self, event: events.Paste) -> None:
        """Take all of a paste, or none of it. Textual would keep only its first line."""
        event.prevent_default()
        event.stop()
        lines = [line for line in event.text.splitlines() if line.strip()]
        if len(lines) > 1 and not (self.spec.items or self.spec.fields):
            self._lost_lines = True
            self._say(f"✗ {self._title} takes one line, so nothing was pasted.")
        else:
            has_commas = self._has_commas and not event.text.lstrip().startswith("[")
            self.replace((", " if has_commas else " ").join(lines), *self.selection)

    def _on_edit(self) -> None:
        self._say("")
        self._lost_lines = False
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
        """Return the value that was typed, or else the default. Raises `ValueError`."""
        if not (text := self.value.strip()):
            if self.spec.default is None:
                raise ValueError("is required.")
            return self.spec.default
        if self.spec.items and self._has_commas and not text.startswith("["):
            items = filter(None, map(str.strip, text.split(",")))
            return [self._read_one(item, self.spec.items) for item in items]
        return read(text, self.spec) if self.spec.items else self._read_one(self.value, self.spec)

    def _read_one(self, text: str, spec: ValueSpec) -> Any:
        return self._values[text] if text in self._values else read(text, spec)

    def check(self) -> bool:
        """Return whether the value is good, and show what is wrong if it is not.

        A list is good only once it has been read back: Enter may have meant "the next item".
        """
        if self._lost_lines:  # The default must not stand in unnoticed for what was pasted.
            self._lost_lines = False
            return False
        try:
            value = self.read()
        except ValueError as problem:
            self._say(f"✗ {self._title} {problem}")
            return False
        if not self.spec.items or self._read_back == self.value:
            return True
        self._read_back = self.value
        each = " · ".join(written(item, self.spec.items) for item in value[:READ_BACK_CHARS])
        counted = f"{phrases.counted(value)}: {clip(each, READ_BACK_CHARS) or 'none'}"
        self._say(f"{counted}. Press enter again if that is all.")
        return False

    def _say(self, text: str) -> None:
        self.remark.update(printable(text))
        self.remark.set_class(text.startswith("✗"), "complaint")
        self.remark.display = bool(text)
        if text:
            self.call_after_refresh(self.remark.scroll_visible, animate=False)


class InputForm(ModalScreen[bool]):
    """A field for each input. It opens with the defaults, never with an earlier run's values."""

    def __init__(self, offer: Offer, places: Sequence[str], submit: Submit) -> None:
        super().__init__()
        self._offer = offer
        self._submit = submit
        self._fields = [Field(name, spec, places) for name, spec in offer.inputs.items()]
        self._errors = Label(markup=False, classes="complaint errors")
        self._errors.display = False
        self._submitted_from: Widget | None = None
        self._is_taken = False

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as box:
            box.border_title = Text(printable(f"Start {self._offer.name}"))
            last = " in the last field" if len(self._fields) > 1 else ""
            box.border_subtitle = f"enter{last} starts it · esc goes back"
            for field in self._fields:
                yield Label(field.caption(), classes="caption")
                yield from (field, field.picker, field.remark)
            yield self._errors

    def on_input_changed(self) -> None:
        self._errors.display = False

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._submitted_from is not None:
            return
        if event.input is not self._fields[-1]:
            if isinstance(event.input, Field) and event.input.check():
                self.focus_next()
        elif wrong := [field for field in self._fields if not field.check()]:
            self.set_focus(wrong[0])
        else:
            # The defaults that are shown are sent, since a reload may have changed the host's.
            inputs = {field.input_name: field.read() for field in self._fields}
            self._submitted_from = event.input
            self.set_focus(None)  # From here on, `c` and `x` are stops and not text.
            self._submit(inputs, lambda reasons: self.call_later(self._on_answer, reasons))

    def _on_answer(self, reasons: list[str]) -> None:
        if not reasons:
            self._is_taken = True
            self.on_screen_resume()
            return
        lines = (printable(f"✗ {text}") for text in reasons[:SHOWN_ERRORS])
        self._errors.update("\n".join(lines))
        self._errors.display = True
        self.set_focus(self._submitted_from)
        self._submitted_from = None
        self.call_after_refresh(self._errors.scroll_visible, animate=False)

    def on_screen_resume(self) -> None:
        if self._is_taken and self.app.screen is self:  # The help may be above it.
            self.dismiss(True)
