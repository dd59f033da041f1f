"""The panels about the robot: its resources, its senses and its path."""

import math
from collections.abc import Iterator, Sequence

from roboarc.contracts.api import FloorPlan
from roboarc.contracts.senses import SenseView
from roboarc.contracts.status import Resource
from roboarc_tui.components.panel import ListPanel, Panel, TextPanel
from roboarc_tui.drawing.canvas import Canvas
from roboarc_tui.drawing.lines import (
    ACTIVE,
    BAD,
    GOOD,
    MUTED,
    STOPPED,
    STRONG,
    WARNING,
    Line,
    fit,
    span,
    spread,
    width_of,
    wrapped,
)
from roboarc_tui.drawing.wording import UNCONFIRMED, reading
from roboarc_tui.model.dashboard import Model, Subject

MARGIN_M = 0.25


class Resources(ListPanel[Model, Resource]):
    """The resources with their owners. Quarantined ones come first, and say why."""

    TITLE = "Resources"
    CURSOR_OUTLASTS_FOCUS = False

    def wanted(self) -> bool:
        return bool(self.model.resources)

    def paint(self) -> None:
        self.shrink_to(len(self.items()) + len(self.footing(self.size.width - 2)))
        super().paint()

    def items(self) -> Sequence[Resource]:
        return self.model.resources

    def cursor(self) -> int:
        return self.items().index(self.model.resource) if self.model.resource else 0

    def select(self, item: Resource) -> None:
        self.model.picked_resource = item.name
        self.on_focus()

    def on_focus(self) -> None:
        self.model.subject = Subject.RESOURCE

    def row(self, item: Resource, width: int) -> Line:
        if item.quarantine is not None:
            style = UNCONFIRMED.style
            return spread([span(f"! {item.name}", style)], [span("QUARANTINED", style)], width)
        if item.owner is not None:
            held = [span("● ", ACTIVE), span(item.name), span(" ← ", MUTED)]
            run = f" of {self.model.runs.name_of(item.owner.run_id)}" if width > 30 else ""
            step = self.model.runs.step_name(
                item.owner.run_id, item.owner.node_id, self.model.titles
            )
            return fit([*held, span(step, ACTIVE), span(run, MUTED)], width)
        if item.kept_by:
            kept = f"kept by {self.model.runs.name_of(item.kept_by)}" if width > 30 else "kept"
            return fit([span("○ ", ACTIVE), span(item.name), span(f" {kept}", MUTED)], width)
        return spread([span("○ ", MUTED), span(item.name)], [span("free", MUTED)], width)

    def footing(self, width: int) -> list[Line]:
        resource = self.model.resource
        if resource is None or (cause := resource.quarantine) is None or self.size.height < 3:
            return []
        step = self.model.runs.step_name(cause.run_id, cause.node_id, self.model.titles)
        return list(wrapped(f"{cause.code} at {step}", width, BAD))


class SensePanel(TextPanel[Model]):
    """The robot's own senses, and its interlocks."""

    TITLE = "Senses"
    LEAST_ROWS = 1

    def wanted(self) -> bool:
        return bool(self.model.senses.senses or self.model.senses.interlocks)

    def paint(self) -> None:
        self.shrink_to(len(self.model.senses.senses) + len(self.model.senses.interlocks))
        super().paint()

    def text(self, width: int) -> Iterator[Line]:
        return sense_lines(self.model.senses, width)


def sense_lines(view: SenseView, width: int) -> Iterator[Line]:
    """Yield a line for each sense and interlock. Tripped ones come first, for a short panel."""
    for interlock in view.interlocks:
        if not interlock.holds:
            yield spread([span(f"! {interlock.id}", BAD)], [span("TRIPPED", BAD)], width)
    for name, sense in view.senses.items():
        known = sense.value is not None
        value = [span(reading(sense.value), ACTIVE) if known else span("unknown", WARNING)]
        if width_of(value) > width // 2:  # A long text gives way to the name.
            yield [span(f"{name} "), *value]
        else:
            yield spread([span(name)], value, width)
    for interlock in view.interlocks:
        if interlock.holds:
            yield spread([span("✓ ", GOOD), span(interlock.id)], [span("clear", GOOD)], width)


class PathMap(Panel[Model]):
    """The robot's path from above, among its walls and places. The selected run's is bright."""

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
