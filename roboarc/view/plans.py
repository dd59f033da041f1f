"""The plan for what remains of a run, in words for the person beside the robot."""

from collections.abc import Iterator

from msgspec import Struct

from roboarc.contracts import workflow as nodes
from roboarc.contracts.api import Remaining, UnfinishedStep
from roboarc.contracts.places import Unfinished
from roboarc.contracts.results import State
from roboarc.view import phrases
from roboarc.view.phrases import Titles
from roboarc.view.run import RunView

_ENDS = {
    State.SUCCEEDED: "was done",
    State.CANCELED: "was cancelled",
    State.FAILED: "failed",
    State.TIMED_OUT: "timed out",
}


class Choice(Struct):
    """One way to do what remains. `unfinished` goes into the request."""

    label: str
    unfinished: Unfinished | None = None


class Plan(Struct):
    lines: list[str]
    choices: list[Choice]


def plan_in_words(plan: Remaining, view: RunView, titles: Titles) -> Plan:
    """Return a plan, with a choice for each way to go on. `view` is that of the ended run."""
    lines = [*_on_the_place(plan, view)]
    lines += [f"It leaves out {view.laps.in_words(each.laps)}." for each in plan.given_up]
    for cleanup in plan.cleanups:
        how = _ENDS[cleanup.state] if cleanup.state else "is not known to have been done"
        lines.append(f"The cleanup, {_what(cleanup.node_id, view, titles)}, {how}.")
    if plan.earlier_word:
        lines.append("Steps that an earlier run left half done are done again, unless left out.")
    if not plan.choices:
        return Plan([*lines, "This run has left nothing half done."], [Choice("Go on from there")])
    lines.append("Look at the robot first. Going on would do these steps a second time:")
    lines += [_on_a_step(step, view, titles) for step in plan.unfinished]
    choices = [Choice("Redo these steps, and go on", "redo")]
    if skip := plan.skip:
        choices.append(Choice(f"Skip {view.laps.in_words(skip.laps)}, and go on", "skip"))
        if any(not skip.laps.items() <= step.laps.items() for step in plan.unfinished):
            lines.append("The steps of the cleanup are done again even if you skip.")
    return Plan(lines, choices)


def _on_the_place(plan: Remaining, view: RunView) -> Iterator[str]:
    if (place := view.nodes.get(plan.checkpoint or "")) is None:
        yield "It passed no checkpoint, so it would start from its beginning."
        return
    is_checkpoint = isinstance(place.node, nodes.CheckpointNode)
    most = None if is_checkpoint else view.laps.count_of(place, plan.laps)
    if most and plan.laps[place.id] > most:
        where = "after its last lap"
    else:
        laps = view.laps.in_words(plan.laps)
        where = f"with {laps}" if laps else "from its last checkpoint"
        where += ", from the last checkpoint" if laps and is_checkpoint else ""
    yield f"It would go on {where}. What came before is kept, and is not done again."
    if is_checkpoint and place.children:
        yield "It first does what the mission does whenever it comes back there."


def _on_a_step(step: UnfinishedStep, view: RunView, titles: Titles) -> str:
    laps = view.laps.in_words(step.laps)
    how = _ENDS[step.state] if step.state else "may have been done, in whole or in part"
    return f"• {_what(step.node_id, view, titles)}{laps and f', for {laps},'} {how}."


def _what(node_id: str, view: RunView, titles: Titles) -> str:
    node = view.nodes[node_id].node
    assert node
    return f"“{node.description or phrases.heading_of(node, titles)}”"
