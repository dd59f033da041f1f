"""The robot's path from above, among its walls and places. The selected run's part is bright."""

import math

from roboarc.contracts.layout import FloorPlan
from roboarc_tui.components.panel import Panel
from roboarc_tui.drawing.canvas import Canvas
from roboarc_tui.drawing.lines import Line
from roboarc_tui.drawing.palette import ACTIVE, GOOD, MUTED, STOPPED, STRONG
from roboarc_tui.model.dashboard import Model

MARGIN_M = 0.25


class PathMap(Panel):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._drawn: tuple[object, list[Line]] = (None, [])

    @property
    def _plan(self) -> FloorPlan:
        plan, frame = self.model.layout.floor_plan, self.model.trail.frame
        return plan if frame in ("", plan.frame_id) else FloorPlan(frame_id=frame)

    def wanted(self) -> bool:
        return bool(self.model.trail.reports or self._plan.places or any(self._plan.walls))

    def captions(self) -> tuple[str, str]:
        x, y = self.model.trail.position
        where = f"x {x:.2f} y {y:.2f} m" if self.model.trail.reports else "no pose yet"
        return f"Path: {self._plan.frame_id}", where

    def draw(self, width: int, height: int) -> list[Line]:
        trail, run = self.model.trail, self.model.runs.selected
        if (inputs := (trail, trail.reports, self._plan, run, width, height)) != self._drawn[0]:
            self._drawn = (inputs, self._picture(width, height, run.id if run else ""))
        return self._drawn[1]

    def _picture(self, width: int, height: int, run_id: str) -> list[Line]:
        trail, plan = self.model.trail, self._plan
        travelled = [point for leg in trail.legs.values() for point in leg.points]
        fixed = [*plan.places.values(), *(point for wall in plan.walls for point in wall)]
        xs, ys = zip(*travelled, *fixed, strict=True)
        low = (min(xs) - MARGIN_M, min(ys) - MARGIN_M)
        canvas = Canvas(width, height, low, (max(xs) + MARGIN_M, max(ys) + MARGIN_M))
        for wall in plan.walls:
            canvas.stroke(wall, MUTED)
        for leg in sorted(trail.legs.values(), key=lambda leg: leg.run_id == run_id):
            canvas.stroke(leg.points, ACTIVE if leg.run_id == run_id else STOPPED)
        if travelled:
            canvas.mark(travelled[0], "○", MUTED)
        for point in plan.places.values():
            canvas.mark(point, "◇", GOOD)
        if travelled:
            arrow = "→↗↑↖←↙↓↘"[round(trail.heading / (math.pi / 4)) % 8]
            canvas.mark(trail.position, arrow, STRONG)
        for name, point in plan.places.items():
            canvas.label(point, name, GOOD)
        return canvas.lines()
