"""A sketch of the robot as someone who faces it sees it, with the angles below."""

import math
from collections.abc import Iterator

from roboarc.contracts.pose import Pose
from roboarc_tui.components.panel import Panel
from roboarc_tui.drawing.canvas import Canvas, Point
from roboarc_tui.drawing.lines import Line, joined, span, width_of
from roboarc_tui.drawing.palette import ACCENT, ACTIVE, MUTED, PLAIN

MM = 0.03  # The sketch's unit is half the head's width. Shifts are enlarged, to be seen.


class PoseSketch(Panel):
    TITLE = "Pose"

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
    # The robot's left, its positive y, is on the viewer's right.
    cos, sin = math.cos(math.radians(pose.head_roll)), math.sin(math.radians(pose.head_roll))
    dx, dy = pose.head_y * MM, pose.head_z * MM
    return [(x * cos - y * sin + dx, x * sin + y * cos + dy) for x, y in points]


def _oval(center: Point, rx: float, ry: float, squareness: float = 1.0) -> list[Point]:
    def bulge(value: float) -> float:
        return math.copysign(abs(value) ** (1 / squareness), value)

    turns = (math.tau * step / 24 for step in range(25))
    return [
        (center[0] + rx * bulge(math.cos(t)), center[1] + ry * bulge(math.sin(t))) for t in turns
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
