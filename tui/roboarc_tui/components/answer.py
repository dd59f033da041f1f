"""A prompt with its choices. It has no text field, so the stop keys work as ever."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.screen import ModalScreen

from roboarc.contracts.prompts import Prompt
from roboarc_tui.components.panel import ListPanel
from roboarc_tui.drawing.lines import Line, column, span, wrapped
from roboarc_tui.drawing.palette import KEY, MUTED, STRONG, WARNING
from roboarc_tui.model.dashboard import Model

TEXT_WIDTH = 66
MOST_LINES = 10


class Choices(ListPanel[str]):
    def __init__(self, model: Model, prompt: Prompt) -> None:
        super().__init__(model)
        self._prompt = prompt
        self._cursor = 0
        self.styles.height = len(self.heading(TEXT_WIDTH)) + len(prompt.choices) + 2

    def captions(self) -> tuple[str, str]:
        return f"{self.model.runs.name_of(self._prompt.run_id)} asks", self.position

    def items(self) -> Sequence[str]:
        return self._prompt.choices

    def cursor(self) -> int:
        return self._cursor

    def select(self, item: str) -> None:
        self._cursor = self._prompt.choices.index(item)

    def heading(self, width: int) -> list[Line]:
        lines = list(wrapped(self._prompt.text, width, STRONG))
        if len(lines) > MOST_LINES:
            lines[MOST_LINES - 1 :] = [[span("… The rest is in the node's details.", MUTED)]]
        # It stays up, or the key that was meant for it would act on the screen behind.
        closed = self._prompt not in self.model.prompts
        return [*lines, [span("This prompt has closed.", WARNING)] if closed else []]

    def row(self, item: str, width: int) -> Line:
        number = self._prompt.choices.index(item) + 1
        return [column(str(number) if number < 10 else "", 2, KEY), span(item)]


class AnswerDialog(ModalScreen[str]):
    def __init__(self, model: Model, prompt: Prompt) -> None:
        super().__init__()
        self._choices = Choices(model, prompt)

    def compose(self) -> ComposeResult:
        yield self._choices

    def choose(self, number: int | None) -> None:
        """The choice with this number, or else the cursor's."""
        choices = self._choices.items()
        index = self._choices.cursor() if number is None else number - 1
        if index < len(choices):
            self.dismiss(choices[index])
