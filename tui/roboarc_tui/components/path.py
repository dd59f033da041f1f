"""The robot's path from above. The selected run's part of it is bright."""

import math

from roboarc_tui.components.panel import Panel
from roboarc_tui.drawing.canvas import Canvas
from roboarc_tui.drawing.lines import Line
from roboarc_tui.drawing.palette import ACTIVE, MUTED, STRONG
from roboarc_tui.model.dashboard import Model

MARGIN_M = 0.25


class PathMap(Panel):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._drawn: tuple[object, list[Line]] = (None, [])

    def wanted(self) -> bool:
        return self.model.trail.reports > 0

    def captions(self) -> tuple[str, str]:
        x, y = self.model.trail.position
        return f"Path: {self.model.trail.frame}", f"x {x:.2f} y {y:.2f} m"

    def draw(self, width: int, height: int) -> list[Line]:
        trail, run = self.model.trail, self.model.runs.selected
        if (inputs := (trail, trail.reports, run, width, height)) != self._drawn[0]:
            self._drawn = (inputs, self._picture(width, height, run.id if run else ""))
        return self._drawn[1]

    def _picture(self, width: int, height: int, run_id: str) -> list[Line]:
        trail = self.model.trail
        xs, ys = zip(*(point for leg in trail.legs.values() for point in leg.points), strict=True)
        low = (min(xs) - MARGIN_M, min(ys) - MARGIN_M)
        canvas = Canvas(width, height, low, (max(xs) + MARGIN_M, max(ys) + MARGIN_M))
        legs = sorted(trail.legs.values(), key=lambda leg: leg.run_id == run_id)
        for leg in legs:
            canvas.stroke(leg.points, ACTIVE if leg.run_id == run_id else MUTED)
        canvas.mark((xs[0], ys[0]), "○", MUTED)
        canvas.mark(trail.position, "→↗↑↖←↙↓↘"[round(trail.heading / (math.pi / 4)) % 8], STRONG)
        return canvas.lines()
