"""The question before a resume, a release or a second start, and the help."""

from collections.abc import Iterator
from itertools import zip_longest

from textual.app import ComposeResult
from textual.screen import ModalScreen
from textual.widgets import Static

from roboarc.contracts.text import printable
from roboarc_tui.components.panel import TextPanel
from roboarc_tui.drawing.lines import Line, column, fit, span
from roboarc_tui.drawing.palette import KEY, STRONG
from roboarc_tui.keys import DIALOG_GROUP, GROUPS, When
from roboarc_tui.model.dashboard import Model

HELP_COLUMN = 38


class Question(ModalScreen[bool]):
    """Only `y` says yes, so that a stray Enter cannot let a robot move."""

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self._box = Static(f"{printable(text)}\n\ny  yes      n  no", markup=False)
        self._box.border_title = title

    def compose(self) -> ComposeResult:
        yield self._box.add_class("dialog")


class KeyList(TextPanel):
    TITLE = "Keys"

    def __init__(self, model: Model, possible: When) -> None:
        super().__init__(model)
        self._possible = possible

    def text(self, width: int) -> Iterator[Line]:
        left: list[Line] = []
        right: list[Line] = []
        for group in self._groups():
            (left if len(left) <= len(right) else right).extend([*group, []])
        for one, other in zip_longest(left[:-1], right[:-1]):
            yield fit(one or [], HELP_COLUMN) + (other or [])

    def _groups(self) -> Iterator[list[Line]]:
        for title, keys in GROUPS.items():
            rows = [
                [column(" ".join(key.names), 11, KEY), span(key.help)]
                for key in keys
                if key.when in self._possible
            ]
            if rows and title != DIALOG_GROUP:
                yield [[span(title, STRONG)], *rows]


class Help(ModalScreen[None]):
    def __init__(self, model: Model, possible: When) -> None:
        super().__init__()
        self._keys = KeyList(model, possible)

    def compose(self) -> ComposeResult:
        yield self._keys
