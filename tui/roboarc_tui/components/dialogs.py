"""The dialogs: a yes-or-no question, the help, and a question with choices."""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

from textual.app import ComposeResult
from textual.screen import ModalScreen
from textual.widgets import Static

from roboarc.contracts.text import printable
from roboarc_tui.components.panel import ListPanel, TextPanel
from roboarc_tui.drawing.lines import KEY, MUTED, STRONG, WARNING, Line, column, fit, span, wrapped
from roboarc_tui.keys import DIALOG_GROUP, GROUPS, When
from roboarc_tui.model.dashboard import Model

HELP_COLUMN = 38

TEXT_WIDTH = 66
MOST_LINES = 10


class Question(ModalScreen[bool]):
    """A yes-or-no question. Only `y` says yes, so a stray Enter cannot let a robot move."""

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self._box = Static(f"{printable(text)}\n\ny  yes      n  no", markup=False)
        self._box.border_title = title

    def compose(self) -> ComposeResult:
        yield self._box.add_class("dialog")


class KeyList(TextPanel[Model]):
    """The table of keys, in two columns. It leaves out those that can never work here."""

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


class Choices(ListPanel[Model, str]):
    """The text and the list of a `ChoiceDialog`."""

    def __init__(
        self, model: Model, title: str, text: str, choices: Sequence[str], remark: Callable[[], str]
    ) -> None:
        super().__init__(model)
        self._title, self._text, self._choices, self._remark = title, text, choices, remark
        self._cursor = 0
        self.styles.height = len(self.heading(TEXT_WIDTH)) + len(choices) + 2

    def captions(self) -> tuple[str, str]:
        return self._title, self.position

    def items(self) -> Sequence[str]:
        return self._choices

    def cursor(self) -> int:
        return self._cursor

    def select(self, item: str) -> None:
        self._cursor = self._choices.index(item)

    def heading(self, width: int) -> list[Line]:
        lines = list(wrapped(self._text, width, STRONG))
        if len(lines) > MOST_LINES:
            lines[MOST_LINES - 1 :] = [[span("… The rest is in the node's details.", MUTED)]]
        return [*lines, [span(self._remark(), WARNING)]]

    def row(self, item: str, width: int) -> Line:
        number = self._choices.index(item) + 1
        return [column(str(number) if number < 10 else "", 2, KEY), span(item)]


class ChoiceDialog(ModalScreen[str]):
    """A question with a list of answers. It has no text field, so the stop keys still work.

    It never closes by itself, since a key that was meant for it would then act on the screen
    behind. Instead, `remark` is called in each frame, and can say that the question is over.
    """

    def __init__(
        self,
        model: Model,
        title: str,
        text: str,
        choices: Sequence[str],
        remark: Callable[[], str] = str,
    ) -> None:
        super().__init__()
        self._choices = Choices(model, title, text, choices, remark)

    def compose(self) -> ComposeResult:
        yield self._choices

    def choose(self, number: int | None) -> None:
        """Close with the choice that has this number, or with None the one at the cursor."""
        choices = self._choices.items()
        index = self._choices.cursor() if number is None else number - 1
        if index < len(choices):
            self.dismiss(choices[index])
