"""The base widgets. They repaint only the lines that have changed since the last frame."""

import sys
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Generic, TypeVar

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from roboarc.contracts.text import printable
from roboarc_tui.drawing.lines import (
    ACCENT,
    MUTED,
    PLAIN,
    SELECTED,
    Line,
    fit,
    span,
    tinted,
    wrapped,
)

Shown = TypeVar("Shown")  # The model: of one robot, or of a fleet.
Item = TypeVar("Item")


class Drawing(Widget, Generic[Shown]):
    """A widget whose lines are drawn from the model. A subclass gives `draw`."""

    ALLOW_SELECT = False

    def __init__(self, model: Shown) -> None:
        super().__init__()
        self.model = model
        self._lines: list[Line] = []
        self._width, self._background = 0, PLAIN

    def draw(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def wanted(self) -> bool:
        """Return whether there is anything to show. If not, the widget takes up no room."""
        return True

    def paint(self) -> None:
        """Draw the lines again, and refresh those that have changed."""
        self.display = self.wanted()
        width, height = self.size
        if not (self.display and width and height):
            return
        before, self._lines = self._lines, self.draw(width, height)[:height]
        pairs = enumerate(zip_longest(before, self._lines))
        if changed := [Region(0, y, width, 1) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def on_resize(self) -> None:
        self.paint()

    def render_lines(self, crop: Region) -> list[Strip]:
        # Read these once. Textual computes them on each access, which took a quarter of a frame.
        self._width, self._background = self.size.width, self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        line = fit(self._lines[y] if y < len(self._lines) else [], self._width)
        return Strip(Segment.apply_style(line, self._background), self._width)


class Panel(Drawing[Shown], can_focus=True):
    """A drawing in a titled frame."""

    TITLE = ""
    LEAST_ROWS = 3

    def __init__(self, model: Shown) -> None:
        super().__init__(model)
        self.number: int | None = None  # The key that leads here.
        self.top = 0  # The first line in view.
        self.position = ""  # Where that is, if not all of the lines fit.
        self._captions = ("", "")
        self._height_limit: int | None = None

    def captions(self) -> tuple[str, str]:
        """Return the words for the top and the bottom of the frame."""
        return self.TITLE, self.position

    def move(self, rows: int) -> None:
        """Move the cursor or the view down by this many rows, or up if it is negative."""

    def jump(self, direction: int) -> None:
        self.move(direction * sys.maxsize)

    def shrink_to(self, rows: int) -> None:
        """Limit the height to this many rows, so that the neighbors get the rest, unless zoomed."""
        limit = None if self.has_class("-zoom") else max(rows, self.LEAST_ROWS) + 2
        if limit != self._height_limit:
            self.styles.max_height = self._height_limit = limit

    def paint(self) -> None:
        super().paint()
        if (captions := self.captions()) != self._captions:
            self._captions = captions
            title, subtitle = map(printable, captions)
            self.border_title = Text(f"{self.number} {title}" if self.number else title)
            self.border_subtitle = Text(subtitle)

    def on_mouse_scroll_down(self) -> None:
        self.move(1)

    def on_mouse_scroll_up(self) -> None:
        self.move(-1)


class TextPanel(Panel[Shown]):
    """A panel of text, which scrolls if it is too long."""

    def text(self, width: int) -> Iterable[Line]:
        raise NotImplementedError

    def move(self, rows: int) -> None:
        self.top = max(self.top + rows, 0)

    def draw(self, width: int, height: int) -> list[Line]:
        lines = list(self.text(width - 2))
        self.top = min(self.top, max(len(lines) - height, 0))
        below = len(lines) - self.top - height
        self.position = f"↓ {below} more" if below > 0 else ""
        return _indented(lines[self.top : self.top + height])


class ListPanel(Panel[Shown], Generic[Shown, Item]):
    """A list with a cursor. Only the rows in view are drawn, so its length costs nothing."""

    CURSOR_OUTLASTS_FOCUS = True

    def __init__(self, model: Shown) -> None:
        super().__init__(model)
        self._heading_height = 0

    def items(self) -> Sequence[Item]:
        raise NotImplementedError

    def row(self, item: Item, width: int) -> Line:
        raise NotImplementedError

    def cursor(self) -> int:
        raise NotImplementedError

    def select(self, item: Item) -> None:
        raise NotImplementedError

    def heading(self, width: int) -> list[Line]:
        """Return the lines that stay above the rows."""
        return []

    def footing(self, width: int) -> list[Line]:
        """Return the lines that stay below the rows."""
        return []

    def placeholder(self) -> str:
        """Return the text to show while there are no items."""
        return ""

    def move(self, rows: int) -> None:
        if items := self.items():
            self.select(items[min(max(self.cursor() + rows, 0), len(items) - 1)])

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y >= self._heading_height:
            self.move(self.top + offset.y - self._heading_height - self.cursor())

    def draw(self, width: int, height: int) -> list[Line]:
        lines, footing = _indented(self.heading(width - 2)), _indented(self.footing(width - 2))
        self._heading_height = len(lines)
        items, cursor = self.items(), self.cursor()
        room = max(height - len(lines) - len(footing), 1)
        self.position = f"{cursor + 1} of {len(items)}" if len(items) > room else ""
        if not items:
            return lines + _indented(wrapped(self.placeholder(), width - 2, MUTED))

        margin = 1 if room > 3 else 0
        self.top = min(max(self.top, cursor + margin - room + 1), cursor - margin)
        self.top = max(min(self.top, len(items) - room), 0)
        for index, item in enumerate(items[self.top : self.top + room], self.top):
            row = fit(self.row(item, width - 2), width - 1)
            if index != cursor or not (self.has_focus or self.CURSOR_OUTLASTS_FOCUS):
                lines.append([span(" "), *row])
            elif self.has_focus:
                lines.append(tinted([span("▌", ACCENT), *row], SELECTED))
            else:
                lines.append([span("›", ACCENT), *row])
        return lines + footing


def _indented(lines: Iterable[Line]) -> list[Line]:
    return [[span(" "), *line] for line in lines]
