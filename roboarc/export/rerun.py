"""Writes trace records as a Rerun recording. This is the only module that imports Rerun."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
import rerun as rr
import rerun.blueprint as rrb
from rerun.blueprint.encodings import TextLogColumn, TimelineColumn

from roboarc.contracts.base import encode_sorted
from roboarc.contracts.events import TraceRecord
from roboarc.contracts.payloads import (
    AdapterRaised,
    AnyPayload,
    CapabilityProgress,
    LapSkipped,
    LogLine,
    NodeFinished,
    RunCancelRequested,
    RunChanged,
    RunFinished,
    RunStarted,
    payload_of,
)
from roboarc.export.scene import PATH_COLOR, Bodies, Placement, Scene, Shape, Trajectory
from roboarc.view import words
from roboarc.view.run import RunView, TypedEvent
from roboarc.view.words import LOOKS, UNCONFIRMED

Logged = tuple[list[str], rr.AsComponents]


def write_rerun(records: Sequence[TraceRecord], path: Path) -> None:
    """Write a recording. Raises `ValueError`, which names the record, if one is malformed."""
    recording = rr.RecordingStream("roboarc", recording_id=records[0].run_id, default_enabled=True)
    recording.save(path, default_blueprint=_layout(records))
    view = RunView(records[0].run_id)
    try:
        recording.log("/", rr.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)
        for number, record in enumerate(records, 1):
            try:
                stamp, payload = datetime.fromisoformat(record.timestamp), payload_of(record)
                depicted = list(_depict(record, payload))
                message = _message(record, payload, view)
            except (ValueError, msgspec.ValidationError) as error:
                raise ValueError(f"record {number} ({record.kind}) is malformed: {error}") from None
            recording.set_time("event_seq", sequence=number)
            recording.set_time("wall_clock", timestamp=stamp)
            for entity, archetype in depicted:
                # The parts of a path are given as a list, so that Rerun parses none of them.
                recording.log([*_source(record), *entity], archetype)
            if message:
                recording.log("messages", message)
    finally:
        recording.disconnect()


def _source(record: TraceRecord) -> list[str]:
    """Return the entity path of the run, node or invocation that a record is from."""
    parts = ["runs", record.run_id]
    if record.node_id is not None:
        parts += ["nodes", record.node_id]
    if record.invocation_id is not None:
        parts += ["invocations", record.invocation_id]
    return parts


def _depict(record: TraceRecord, payload: AnyPayload | None) -> Iterator[Logged]:
    """Yield what to log for a record, each with its path below the record's source."""
    level = "ERROR" if record.kind == "error" else "INFO"
    yield ["events"], rr.TextLog(encode_sorted(record).decode(), level=level)
    if isinstance(payload, CapabilityProgress) and payload.percent is not None:
        yield ["progress"], rr.SeriesLines(names=record.node_id)
        yield ["progress"], rr.Scalars(float(payload.percent))
    match record.kind:
        case "robot.pose":
            position = msgspec.convert(record.data, Placement).position
            yield ["pose"], rr.Points3D([position], radii=0.04, colors=[PATH_COLOR])
        case "robot.trajectory":
            points = msgspec.convert(record.data, Trajectory).positions
            yield ["trajectory"], rr.LineStrips3D([points], radii=0.015, colors=[PATH_COLOR])
        case "robot.scene":
            yield from _depict_scene(msgspec.convert(record.data, Scene))
        case "robot.bodies":
            for name, body in msgspec.convert(record.data, Bodies).bodies.items():
                yield ["bodies", name], _transform(body)


def _message(record: TraceRecord, payload: AnyPayload | None, view: RunView) -> rr.TextLog | None:
    """Apply an event to its run's view, and return it as one line for a person.

    Progress and telemetry have views of their own.
    """
    if payload is None or isinstance(payload, CapabilityProgress):
        return None
    event = TypedEvent(record.run_id, record.node_id, 0.0, payload)
    news = words.news_of(event, view)
    with suppress(ValueError):  # A workflow that only a newer release can read.
        view.apply(event)
    what, said, is_error = record.kind.rpartition(".")[2].replace("_", " "), "", False
    match payload:
        case RunStarted():
            said = " ".join(words.remarks_of(view.status))
        case LapSkipped():
            what = f"gave up lap {payload.iteration}"
        case RunCancelRequested():
            what = words.cause_of(view.status.canceled_by) or what
        case RunChanged() if not news:
            said = payload.reason or ""
        case NodeFinished(error=error) | RunFinished(error=error):
            what = UNCONFIRMED.word if error and error.unconfirmed else LOOKS[payload.state].short
            said, is_error = error.message if error else "", error is not None
        case LogLine() | AdapterRaised():
            said, is_error = str(payload.message), isinstance(payload, AdapterRaised)
    text = ": ".join(filter(None, (record.node_id or "the run", news or what, said)))
    return rr.TextLog(text, level="ERROR" if is_error else "INFO")


def _depict_scene(scene: Scene) -> Iterator[Logged]:
    for name, shapes in scene.bodies.items():
        for number, shape in enumerate(shapes):
            entity = ["bodies", name, str(number)]
            yield entity, _transform(shape)
            yield entity, _solid(shape)
    if scene.labels:
        points, names = list(scene.labels.values()), list(scene.labels)
        yield ["labels"], rr.Points3D(points, labels=names, show_labels=True, colors=[PATH_COLOR])


def _transform(placement: Placement) -> rr.Transform3D:
    rotation = rr.Quaternion(xyzw=placement.orientation)
    return rr.Transform3D(translation=placement.position, quaternion=rotation)


def _solid(shape: Shape) -> rr.AsComponents:
    radius, _, half_length = shape.half_size
    solid, colors = rr.components.FillMode.Solid, [shape.color]
    match shape.kind:
        case "box":
            return rr.Boxes3D(half_sizes=[shape.half_size], colors=colors, fill_mode=solid)
        case "ellipsoid":
            return rr.Ellipsoids3D(half_sizes=[shape.half_size], colors=colors, fill_mode=solid)
        case "cylinder":
            return rr.Cylinders3D(
                lengths=2 * half_length, radii=radius, colors=colors, fill_mode=solid
            )
        case "capsule":  # Rerun's starts at its origin, and ours is centred on it.
            return rr.Capsules3D(
                lengths=2 * half_length,
                radii=radius,
                translations=[(0, 0, -half_length)],
                colors=colors,
                fill_mode=solid,
            )


def _layout(records: Sequence[TraceRecord]) -> rrb.Blueprint:
    # An entity's path is wider than the view, and would push the text out of sight.
    columns = rrb.TextLogColumns(
        timeline_columns=[TimelineColumn("wall_clock"), TimelineColumn("event_seq", visible=False)],
        text_log_columns=[TextLogColumn("EntityPath", visible=False), TextLogColumn("Body")],
    )
    events = rrb.TextLogView(name="Events", origin="messages", columns=columns)
    views: list[rrb.View | rrb.Container] = [
        rrb.Vertical(events, rrb.TimeSeriesView(name="Progress"))
    ]
    if any(record.kind.startswith("robot.") for record in records):
        views.insert(0, rrb.Spatial3DView(name="Robot", line_grid=False))
    return rrb.Blueprint(
        rrb.Horizontal(*views), rrb.TimePanel(timeline="wall_clock"), collapse_panels=True
    )
