"""The panels of the behavior view."""

import math
from collections.abc import Iterator

from roboarc.contracts.behavior import EngineState, Pose
from roboarc.contracts.senses import Senses
from roboarc_tui.components.lists import EventLog
from roboarc_tui.components.panel import Panel, TextPanel
from roboarc_tui.components.robot import sense_lines
from roboarc_tui.drawing.canvas import Canvas, Point
from roboarc_tui.drawing.lines import (
    ACCENT,
    ACTIVE,
    BAD,
    FAINT,
    GOOD,
    MUTED,
    PLAIN,
    WARNING,
    Line,
    column,
    joined,
    labelled,
    span,
    sparkline,
    spread,
    width_of,
)
from roboarc_tui.drawing.wording import TONES, clock, duration
from roboarc_tui.model.dashboard import Model
from roboarc_tui.model.log import LogModel, Note

MM = 0.03  # The sketch's unit is half the head's width. Shifts are enlarged, to be seen.

LINGER_S = 1.5

LEAST_SCALE_MS = 5.0
LATE_MS = 10.0  # Half of a tick at 50 Hz.


class PoseSketch(Panel[Model]):
    """A sketch of the robot as someone who faces it sees it, with the angles below."""

    TITLE = "Pose"

    def wanted(self) -> bool:
        return self.model.behavior.has_body

    def captions(self) -> tuple[str, str]:
        view = self.model.behavior.view
        return self.TITLE, "measured" if view and view.measured else "commanded: NO BODY LINK"

    def draw(self, width: int, height: int) -> list[Line]:
        if (view := self.model.behavior.view) is None or height < 3:
            return []
        pose = view.measured or view.commanded
        canvas = Canvas(width, height - 2, (-1.7, -1.45), (1.7, 1.6))
        missing = self.model.layout.missing_channels
        antennas = [] if "antennas" in missing else [(_antennas, ACCENT)]
        for part, style in ((_body, MUTED), *antennas, (_head, PLAIN), (_eyes, ACTIVE)):
            for outline in part(pose):
                canvas.stroke(outline, style)
        head = {"yaw": [pose.head_yaw], "pitch": [pose.head_pitch], "roll": [pose.head_roll]}
        rest = {"ant": [pose.antenna_right, pose.antenna_left]} if antennas else {}
        if "body_yaw" not in missing:
            rest["body"] = [pose.body_yaw]
        return [*canvas.lines(), _angles(head, width), _angles(rest, width)]


def _angles(angles: dict[str, list[float]], width: int) -> Line:
    figure = "{:>4}°" if width > 34 else "{:>3}"
    line = joined(
        (
            [span(name, MUTED), *(span(figure.format(round(angle))) for angle in degrees)]
            for name, degrees in angles.items()
        ),
        " ",
    )
    return [span(" " * ((width - width_of(line)) // 2)), *line]


def _on_head(pose: Pose, points: list[Point]) -> list[Point]:
    """Move points of the head by its roll and its shift."""
    # The robot's left, its positive y, is on the viewer's right.
    cos, sin = math.cos(math.radians(pose.head_roll)), math.sin(math.radians(pose.head_roll))
    dx, dy = pose.head_y * MM, pose.head_z * MM
    return [(x * cos - y * sin + dx, x * sin + y * cos + dy) for x, y in points]


def _oval(center: Point, rx: float, ry: float, squareness: float = 1.0) -> list[Point]:
    def bulge(value: float) -> float:
        return math.copysign(abs(value) ** (1 / squareness), value)

    angles = (math.tau * step / 24 for step in range(25))
    return [
        (center[0] + rx * bulge(math.cos(t)), center[1] + ry * bulge(math.sin(t))) for t in angles
    ]


def _head(pose: Pose) -> Iterator[list[Point]]:
    yield _on_head(pose, _oval((0, 0), 1.0, 0.62, squareness=2.0))


def _eyes(pose: Pose) -> Iterator[list[Point]]:
    across = 0.6 * math.sin(math.radians(pose.head_yaw))
    up = -0.7 * math.sin(math.radians(pose.head_pitch))
    for side in (-1, 1):
        yield _on_head(pose, _oval((across + 0.4 * side, up), 0.17, 0.17))


def _antennas(pose: Pose) -> Iterator[list[Point]]:
    for x, degrees in ((-0.6, pose.antenna_right), (0.6, pose.antenna_left)):
        lean = math.radians(degrees)
        yield _on_head(pose, [(x, 0.62), (x + 0.8 * math.sin(lean), 0.62 + 0.8 * math.cos(lean))])


def _body(pose: Pose) -> Iterator[list[Point]]:
    yield [(-0.85, -1.45), (-0.75, -1.0), (-0.5, -0.85), (0.5, -0.85), (0.75, -1.0), (0.85, -1.45)]
    front = 0.7 * math.sin(math.radians(pose.body_yaw))
    yield [(front, -1.1), (front, -1.45)]


class Channels(TextPanel[Model]):
    """Who owns each channel, what is playing, and the goal, the mode and the rules in force."""

    def captions(self) -> tuple[str, str]:
        return "Channels" if self.model.behavior.has_body else "Rules", self.position

    def text(self, width: int) -> Iterator[Line]:
        behavior = self.model.behavior
        for channel, owner in behavior.view.ownership.items() if behavior.view else ():
            if channel not in self.model.layout.missing_channels:
                yield [column(channel, 9, MUTED), *self._owner(channel, owner)]
        if behavior.state is not None:
            yield from _engine_facts(behavior.state, width)

    def _owner(self, channel: str, owner: str | None) -> Line:
        if any(held.name == channel and held.quarantine for held in self.model.board.resources):
            return [span("! QUARANTINED", BAD)]
        if owner is None:
            return [span("○ nobody", MUTED)]
        run_id, _, node = owner.partition("/")
        if node and (run := self.model.runs.get(run_id)):
            return [span(f"● {run.step_name(node, self.model.titles)} of {run.name}", ACTIVE)]
        state = self.model.behavior.state
        name = next((a.name for a in (state.active if state else ()) if a.id == owner), owner)
        return [span(f"● {name}", GOOD)]


def _engine_facts(state: EngineState, width: int) -> Iterator[Line]:
    rules, intents = state.rules, state.intents
    for number, active in enumerate(state.active):
        left = "" if active.remaining is None else f" {duration(active.remaining)} left"
        yield [column("" if number else "playing", 9, MUTED), span(active.name), span(left, MUTED)]
    facts = {
        "goal": intents.goal.name if intents.goal else "",
        "mode": intents.mode or "",
        "barred": ", ".join(intents.inhibitions),
        "rules": f"{rules.react + rules.inhibit} in force",
    }
    for label, text in facts.items():
        if text:
            yield from labelled(label, text, width, PLAIN)
    if not rules.ok:
        yield from labelled("", "the rules file was refused", width, BAD)


class SenseList(TextPanel[Model]):
    """What the rules see on this tick."""

    TITLE = "Senses"

    def wanted(self) -> bool:
        senses = self.model.senses
        return bool(senses.senses or senses.interlocks or self.model.behavior.has_body)

    def text(self, width: int) -> Iterator[Line]:
        behavior = self.model.behavior
        yield from sense_lines(self.model.senses, width)
        if (view := behavior.view) is None or not behavior.has_body:
            return
        for name in filter(behavior.used_senses.__contains__, Senses.__struct_fields__):
            value = getattr(view.senses, name)
            if value is not None and value is not False:
                reading = [span(_format(name, value), ACTIVE)]
            elif name in behavior.last_sensed:
                at, value = behavior.last_sensed[name]
                ago = view.ts - at
                reading = [span(_format(name, value), ACTIVE if ago < LINGER_S else MUTED)]
                reading.append(span(f" {duration(ago)} ago", MUTED))
            else:
                reading = [span("no", MUTED) if value is False else span("–", FAINT)]
            yield _row(name, reading, width)
        pat = view.pat_state
        phase = pat.phase if pat.availability == "available" else pat.availability
        if "pat" in behavior.used_senses:
            yield _row("pat phase", [span(phase, MUTED)], width)


def _row(name: str, reading: Line, width: int) -> Line:
    gap = max(min(width - width_of(reading), 17) - len(name), 1)
    return [span(name + " " * gap, MUTED), *reading]


def _format(name: str, value: object) -> str:
    match value:
        case True:
            return "yes"
        case float() if name == "doa":
            off_ahead = value - math.pi / 2
            side = "ahead" if abs(off_ahead) <= 0.26 else "right" if off_ahead > 0 else "left"
            return f"{value:.2f} {side}"
        case float():
            return f"{value:.3g}"
        case tuple():
            return " ".join(value)
        case _:
            return str(value)


class Decisions(EventLog):
    """The engine's recent decisions: rules that fired or held off, intents, and motions."""

    TITLE = "Decisions"

    @property
    def log_model(self) -> LogModel:
        return self.model.behavior.decisions

    def placeholder(self) -> str:
        state = self.model.behavior.state
        if state is not None and not (state.rules.react or state.rules.inhibit):
            return "No rule is loaded, so a sense sets off nothing. Start with --rules FILE."
        return super().placeholder()

    def row(self, item: Note, width: int) -> Line:
        roomy = width > 70
        return [
            span(clock(item.ts, precise=roomy) + " ", MUTED),
            column(item.kind, 7 if roomy else 0, MUTED),
            column(item.subject, 24 if roomy else 16),
            span(f" {item.text}", TONES[item.tone]),
        ]


class Tick(Panel[Model]):
    """How late the ticks are, and the state of the bus."""

    TITLE = "Tick lateness"

    def draw(self, width: int, height: int) -> list[Line]:
        behavior, room = self.model.behavior, max(width - 2, 1)
        recent = list(behavior.lateness_ms)[-room:]
        worst = max(recent, default=0.0)
        missed = behavior.view.missed_ticks if behavior.view else 0
        graph = sparkline(recent, max(worst, LEAST_SCALE_MS)).rjust(room)
        lines = [
            [span(graph, WARNING if worst > LATE_MS else GOOD)],
            spread(
                [span("max ", MUTED), span(f"{worst:.1f}ms")],
                [span(f"{missed:,}", WARNING if missed else PLAIN), span(" missed", MUTED)],
                room,
            ),
            [span("bus ", MUTED), span(behavior.bus, _BUS_STYLES.get(behavior.bus, WARNING))],
        ]
        return [[span(" "), *line] for line in lines]


_BUS_STYLES = {"off": MUTED, "connected": GOOD}
