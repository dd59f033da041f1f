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

NAMED_STEPS = 3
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
    if plan.in_doubt:
        lines.append("The latest records have been lost. It may have got further, even to its end.")
    lines += [f"It leaves out {view.laps.in_words(each.laps)}." for each in plan.given_up]
    for cleanup in plan.cleanups:
        how = _ENDS[cleanup.state] if cleanup.state else "is not known to have been done"
        lines.append(f"The cleanup, {_what(cleanup.node_id, view, titles)}, {how}.")
    if plan.earlier_word:
        lines.append("Steps that an earlier run left half done are done again, unless left out.")
    if not plan.choices:
        label = "Go on from there" if plan.checkpoint else "Start it from the beginning"
        return Plan([*lines, "This run has left nothing half done."], [Choice(label)])
    lines.append("Look at the robot first. Going on would do these steps a second time:")
    if plan.unlisted:
        lines.append(f"• {plan.unlisted:,} earlier steps, and these:")
    lines += [_on_a_step(step, view, titles, plan.in_doubt) for step in plan.unfinished]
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


def _on_a_step(step: UnfinishedStep, view: RunView, titles: Titles, in_doubt: bool) -> str:
    laps = view.laps.in_words(step.laps)
    unseen = "there and in any later lap" if in_doubt else "in whole or in part"
    how = _ENDS[step.state] if step.state else f"may have been done, {unseen}"
    return f"• {_what(step.node_id, view, titles)}{laps and f', for {laps},'} {how}."


def _what(node_id: str, view: RunView, titles: Titles) -> str:
    """Return a node's description, or else the headings of its first few steps."""
    node = view.nodes[node_id].node
    assert node
    steps = (it for it in nodes.walk(node) if not nodes.children_of(it))
    headings = [it.description or phrases.heading_of(it, titles) for it in steps]
    shown = headings[:NAMED_STEPS] + ["…"] * (len(headings) > NAMED_STEPS)
    return f"“{node.description or ', '.join(shown)}”"
