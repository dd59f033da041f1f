"""What the fleet's screen draws: the top line, the banners, a row for each robot, and the keys."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.style import Style

from roboarc.fleet.overview import UNKNOWN, RobotRow
from roboarc.fleet.stopping import ANSWER_S, STOPPED, tally
from roboarc.view.words import Tone
from roboarc_tui.components.banners import VERDICT_LOOKS, Banner, fitted
from roboarc_tui.components.panel import Drawing, ListPanel, TextPanel
from roboarc_tui.drawing.lines import (
    ACCENT,
    ACTIVE,
    BAD,
    KEY,
    MUTED,
    PLAIN,
    STRONG,
    WARNING,
    Line,
    badge,
    column,
    joined,
    span,
    spread,
    wrapped,
)
from roboarc_tui.drawing.wording import TONES
from roboarc_tui.fleet.source import FleetSource

MAX_NAME_CELLS = 16
STATE_CELLS = 20
COUNTS = {"ALARMS": "!", "QUEUE": "Q", "PROMPTS": "?"}  # Their headings on a narrow screen.
WIDE = 110


def stop_notices(source: FleetSource) -> Iterator[tuple[str, Tone]]:
    """Yield how the latest stop stands now: whom it has not reached, and who has stopped."""
    if not (stops := source.stops):
        return
    if refusing := [name for name, stop in stops.items() if stop.is_refused]:
        yield f"Stop REFUSED by {_named(refusing)}", Tone.BAD
    if missed := [name for name, it in stops.items() if it.is_on_its_way]:
        yield f"Stop NOT delivered, still trying, to {_named(missed)}", Tone.BAD
    verdicts = {name: source.verdict_now(stop) for name, stop in stops.items()}
    text = f"Fleet stop: {tally(verdicts.values())}."
    if doubtful := [name for name, verdict in verdicts.items() if verdict not in STOPPED]:
        yield f"{text} NOT confirmed for {_named(doubtful)}", Tone.BAD
    else:
        yield text, Tone.HELD if set(verdicts.values()) == {"confirmed"} else Tone.WARNING


def _named(names: Sequence[str]) -> str:
    """List robots. Their number comes first, since the end of a long list is cut."""
    return f"{len(names)} robots: {', '.join(names)}" if len(names) > 1 else names[0]


class FleetHeader(Drawing[FleetSource]):
    def draw(self, width: int, height: int) -> list[Line]:
        rows = self.model.rows()
        heard = sum(row.state != UNKNOWN for row in rows)
        name = [span(self.model.fleet.path.name, STRONG)]
        mode = [span("read-only", WARNING)] if self.model.read_only else []
        left = [span(" RoboArc fleet ", badge(ACCENT)), span(" "), *joined([name, mode])]
        known = span(
            f" {heard} of {len(rows)} known ", badge(WARNING) if heard < len(rows) else MUTED
        )
        return [spread(left, [known], width)]


class FleetBanners(Drawing[FleetSource]):
    """The latest stop, and the robots that need a person, whose rows may be out of view."""

    def draw(self, width: int, height: int) -> list[Line]:
        return fitted(list(self._banners()), width, self.app.size.height // 3)

    def paint(self) -> None:
        self.styles.height = len(self.draw(self.app.size.width, 0))
        super().paint()

    def _banners(self) -> Iterator[Banner]:
        for text, tone in stop_notices(self.model):
            yield Banner(text, badge(TONES[tone]), glyph="!" if tone is Tone.BAD else "■")
        if warnings := self.model.warnings:
            yield Banner(" ".join(warnings), badge(BAD))
        rows = self.model.rows()
        if names := [row.name for row in rows if row.alarms]:
            yield Banner(f"ALARM on {_named(names)}", badge(BAD))
        if names := [row.name for row in rows if row.state == UNKNOWN]:
            yield Banner(f"Unknown: {_named(names)}", WARNING, glyph="?")
        if names := [row.name for row in rows if row.prompts]:
            yield Banner(f"A prompt waits on {_named(names)}", badge(ACCENT), glyph="?")


class Robots(ListPanel[FleetSource, str]):
    """A row for each robot, in the order of the fleet's file."""

    TITLE = "Robots"

    def __init__(self, source: FleetSource, selected: str | None) -> None:
        super().__init__(source)
        self._names = list(source.fleet.robots)
        self._name_cells = min(max(map(cell_len, ["ROBOT", *self._names])), MAX_NAME_CELLS)
        self.selected = selected or self._names[0]

    def items(self) -> Sequence[str]:
        return self._names

    def cursor(self) -> int:
        return self._names.index(self.selected)

    def select(self, item: str) -> None:
        self.selected = item

    def heading(self, width: int) -> list[Line]:
        titles = {it: it if width >= WIDE else COUNTS.get(it, it) for it in self._widths(width)}
        return [[column(titles[it], cells + 1, MUTED) for it, cells in self._widths(width).items()]]

    def row(self, item: str, width: int) -> Line:
        row, widths = self.model.row(item), self._widths(width)
        glyph, style = _look_of(row)
        texts = row.cells() | {"STATE": f"{glyph} {row.state}"}
        styles = {"ROBOT": STRONG, "STATE": style, "ALARMS": BAD, "PROMPTS": ACCENT}
        why = row.trouble if row.alarms is None else None
        if (stop := self.model.stops.get(item)) and not stop.is_delivered:
            texts["STATE"], styles["STATE"], why = "! Stop NOT delivered", BAD, stop.trouble
        line: Line = []
        for title in ("ROBOT", "STATE") if why else widths:
            text = texts[title]
            line += [
                column(text, widths[title], MUTED if text == "-" else styles.get(title, PLAIN))
            ]
            line += [span(" ")]
        return [*line, span(why, WARNING)] if why else line

    def _widths(self, width: int) -> dict[str, int]:
        counts = {title: len(title) if width >= WIDE else 2 for title in COUNTS}
        rest = max(width - self._name_cells - STATE_CELLS - sum(counts.values()) - 6, 2)
        return {
            "ROBOT": self._name_cells,
            "STATE": STATE_CELLS,
            "ALARMS": counts["ALARMS"],
            "MISSION": rest // 2,
            "QUEUE": counts["QUEUE"],
            "PROMPTS": counts["PROMPTS"],
            "SENSES": rest - rest // 2,
        }


def _look_of(row: RobotRow) -> tuple[str, Style]:
    if row.verdict or row.alarms:
        return VERDICT_LOOKS.get(row.verdict, ("!", BAD))
    return {"busy": ("●", ACTIVE), "idle": ("○", MUTED)}.get(row.state, ("?", WARNING))


class Selected(TextPanel[FleetSource], can_focus=False):
    """All that is known of the selected robot, in full sentences."""

    def __init__(self, robots: Robots) -> None:
        super().__init__(robots.model)
        self._robots = robots

    def captions(self) -> tuple[str, str]:
        member = self.model.fleet.robots[self._robots.selected]
        return f"{member.name} · {member.url}", self.position and "enter shows more"

    def text(self, width: int) -> Iterator[Line]:
        row, stop = (
            self.model.row(self._robots.selected),
            self.model.stops.get(self._robots.selected),
        )
        if stop and not stop.is_delivered:
            yield from wrapped(str(stop), width, BAD)
        for note in row.notes():
            yield from wrapped(note, width, BAD if note in (row.alarms or ()) else PLAIN)
        for title in ("MISSION", "QUEUE", "SENSES"):
            if (text := row.cells()[title]) not in ("-", "?"):
                yield from wrapped(f"{title.capitalize()}: {text}", width, MUTED)


class FleetFooter(Drawing[FleetSource]):
    def draw(self, width: int, height: int) -> list[Line]:
        source = self.model
        keys = {"x": "stop ALL robots", "enter": "open", "j/k": "move"}
        if source.read_only:
            del keys["x"]
        if source.warnings:
            keys["a"] = "give up"
        elif (stops := source.stops.values()) and source.stop_age > ANSWER_S:
            keys["a"] = "give up the stop" if any(it.is_on_its_way for it in stops) else "dismiss"
        return [spread(_hints(keys), _hints({"q": "quit"}), width)]


def _hints(keys: dict[str, str]) -> Line:
    pairs = ([span(f" {key}", KEY), span(f" {word} ", MUTED)] for key, word in keys.items())
    return [part for pair in pairs for part in pair]
