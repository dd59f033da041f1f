"""The Details panel: all that is known of whatever was selected last."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from rich.style import Style

from roboarc.contracts.events import parse_time
from roboarc.contracts.results import State
from roboarc.contracts.status import Resource
from roboarc.contracts.text import clip
from roboarc.contracts.workflow import RaceNode
from roboarc.view import phrases, words
from roboarc.view.phrases import title_of
from roboarc.view.setbacks import reason_of
from roboarc.view.statuses import NodeStatus, NodeView
from roboarc_tui.components.panel import TextPanel
from roboarc_tui.drawing.lines import ACTIVE, BAD, GOOD, MUTED, PLAIN, WARNING, Line, labelled
from roboarc_tui.drawing.node_cells import arguments, deadline_ms
from roboarc_tui.drawing.wording import (
    TONES,
    clock,
    elapsed,
    inputs_of,
    limit,
    local_time,
    standing_of,
)
from roboarc_tui.model.dashboard import Model, Subject
from roboarc_tui.model.log import Note, laps_of, pairs
from roboarc_tui.model.offers import Offer
from roboarc_tui.model.runs import TrackedRun, short_name


class Fact(NamedTuple):
    label: str
    text: str
    style: Style = PLAIN


Facts = Iterator[Fact]


class Details(TextPanel[Model]):
    _subject = ""

    def captions(self) -> tuple[str, str]:
        return f"Details: {self._subject}" if self._subject else "Details", self.position

    def text(self, width: int) -> Iterator[Line]:
        subject, facts = _describe(self.model)
        if subject != self._subject:
            self._subject, self.top = subject, 0
        for label, text, style in facts:
            if text:
                yield from labelled(label, clip(text), width, style)


def _describe(model: Model) -> tuple[str, Facts]:
    """Return the name of the selected thing, and its facts."""
    run, tree, offer = model.runs.selected, model.tree, model.offers.selected
    if model.subject is Subject.NOTE and (note := model.log.picked):
        return note.kind, _of_note(note)
    if model.subject is Subject.RESOURCE and (resource := model.resource):
        return resource.name, _of_resource(resource, model)
    if offer is not None and (run is None or model.subject is Subject.WORKFLOW):
        return offer.name, _of_offer(offer)
    if run is None:
        return "", iter(())
    if model.subject is Subject.RUN or tree is None or not tree.rows:
        return run.name, _of_run(run, model)
    node = tree.rows[tree.cursor].node
    return short_name(node, model.titles), _of_node(node, run, model)


def _of_offer(offer: Offer) -> Facts:
    for reason in offer.reasons:
        yield Fact("problem", reason, BAD)
    if (workflow := offer.workflow) is not None:
        yield Fact("about", workflow.description or "")
        yield Fact("inputs", ", ".join(title_of(*each) for each in workflow.inputs.items()))
        yield Fact("outputs", ", ".join(workflow.outputs))
        yield Fact("profile", workflow.profile_id or "")
        yield Fact("priority", "" if workflow.priority is None else f"{workflow.priority:g}")
        yield Fact("waits", f"until {when.in_words()}" if (when := workflow.start_when) else "")
    yield Fact("library" if isinstance(offer.origin, str) else "file", str(offer.origin), MUTED)


def _of_run(run: TrackedRun, model: Model) -> Facts:
    status = run.status
    if status.error is not None:
        yield Fact("error", f"{status.error.code}: {run.setback(model.titles)}", BAD)
    for number, (name, value) in enumerate(status.output.items()):
        yield Fact("" if number else "output", pairs({name: value}), GOOD)
    if run.active and status.in_queue:
        yield Fact("waits", standing_of(run, model), WARNING)
    elif status.state is State.PAUSED:
        yield Fact("paused", status.pause_reason or "", WARNING)
    yield Fact("goes on", " ".join(words.remarks_of(status)))
    yield Fact("started", _when(status.started_at, status.started.started_by, dated=True))
    yield Fact("took", "" if run.active else elapsed(status, run, 0.0))
    if status.started.holds is not None:
        holds = ", ".join(status.started.holds) or "nothing"
        yield Fact("mission", f"priority {run.priority}, holds {holds}")
    asked = _when(status.cancel_requested_at, status.canceled_by)
    yield Fact("cancel", asked or words.cause_of(status.canceled_by))
    yield Fact("inputs", inputs_of(run))
    yield Fact("id", run.id, MUTED)
    yield Fact("takes up", status.started.remainder_of or "", MUTED)


def _of_node(view: NodeView, run: TrackedRun, model: Model) -> Facts:
    status = view.status
    if status.error is not None:
        yield Fact("error", f"{status.error.code}: {reason_of(status.error, view.node)}", BAD)
    if not isinstance(view.node, RaceNode):  # Its row names the winner, and its output has an id.
        yield Fact("output", pairs(status.output), GOOD)
    if status.started.prompt_id:
        yield Fact("asks", status.started.text or "", ACTIVE)
        yield Fact("choices", " / ".join(status.started.choices or ()))
    is_held = run.active and run.status.is_on_a_break
    yield Fact("progress", "" if status.output or is_held else _progress(status), ACTIVE)
    yield Fact("args", phrases.pairs(arguments(view), whole=True))
    yield Fact("node", ", ".join([view.summary, *laps_of(status.started)]))
    yield Fact("about", (view.node and view.node.description) or "")
    yield Fact("needs", ", ".join(status.started.resources or ()))
    if took := elapsed(status, run, model.source.now()):
        allowed = deadline_ms(view)
        yield Fact("time", took if allowed is None else f"{took} of {limit(allowed)}")
    yield Fact("started", _when(status.started_at), MUTED)
    if status.error is not None:
        given = status.error.details.items()  # The errors of other nodes are in their own details.
        details = {name: it for name, it in given if name not in ("node_id", "child", "cleanup")}
        yield Fact("details", pairs(details), MUTED)


def _of_resource(resource: Resource, model: Model) -> Facts:
    holder = resource.quarantine or resource.owner
    if (cause := resource.quarantine) is not None:
        yield Fact("cause", f"{cause.code}: {cause.cause}", BAD)
        with suppress(ValueError):
            yield Fact("since", clock(parse_time(cause.since)))
    if holder is not None:
        step = model.runs.step_name(holder.run_id, holder.node_id, model.titles)
        who = f"{step} of {model.runs.name_of(holder.run_id)}"
        yield Fact("left by" if cause else "held by", who)
    elif not resource.kept_by:
        yield Fact("held by", "no run", MUTED)
    if resource.kept_by:
        yield Fact("kept by", model.runs.name_of(resource.kept_by))


def _of_note(note: Note) -> Facts:
    yield Fact("text", note.text, TONES[note.tone])
    yield Fact("about", note.subject)
    yield Fact("time", clock(note.ts, precise=True), MUTED)
    yield Fact("run", note.run, MUTED)


def _progress(status: NodeStatus) -> str:
    if (progress := status.progress) is None:
        return ""
    parts = []
    if progress.percent is not None:
        estimate = " (estimated)" if progress.source == "estimated" else ""
        parts.append(f"{int(progress.percent)}%{estimate}")
    if progress.current is not None and progress.total is not None:
        parts.append(f"{progress.current}/{progress.total} {progress.unit or ''}".strip())
    parts += [str(text) for text in (progress.stage, progress.message) if text is not None]
    return " · ".join(parts)


def _when(at: float | None, by: object = None, *, dated: bool = False) -> str:
    if at is None:
        return ""
    day = local_time(at, "%Y-%m-%d ") if dated else ""
    return day + clock(at, precise=True) + (f" by {by}" if by else "")
