"""The nodes that choose and order children, such as sequence, fallback, if, call and race."""

from collections.abc import Awaitable, Callable, Sequence

import trio
from msgspec.structs import replace

from roboarc.contracts.bindings import INPUTS, Values
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.results import State
from roboarc.contracts.workflow import (
    CallNode,
    CheckpointNode,
    FallbackNode,
    IfNode,
    Node,
    ParallelAllNode,
    RaceNode,
    SequenceNode,
    Workflow,
    local,
)
from roboarc.execution.frame import Frame, binding_failed
from roboarc.execution.outcome import CANCELED, SUCCEEDED, Outcome, decide
from roboarc.execution.outputs import forget_errors, with_outputs
from roboarc.execution.pacer import SLOTS_PER_PASS
from roboarc.support.clock import settle
from roboarc.workflow.values import check_values, input_specs


async def run_sequence(node: SequenceNode, frame: Frame) -> Outcome:
    """Run the children in order, until one does not succeed. The outcome is the last child's."""
    outcome = SUCCEEDED
    for child in frame.checkpoints.children_left(node, node.children):
        outcome = await frame.execute(child)
        if not outcome.succeeded:
            break
    return outcome


async def run_fallback(node: FallbackNode, frame: Frame) -> Outcome:
    """Run the children in order, for as long as each fails or times out with its end observed."""
    if not frame.checkpoints.is_on_the_way(node):
        forget_errors(frame.values, node)
    for child in frame.checkpoints.children_left(node, node.children):
        outcome = await frame.execute(child)
        if not outcome.recoverable_from(node.errors) or child is node.children[-1]:
            break
        await frame.sit_out_pause()  # Here, so that a cancel in the pause does not hide this end.
        if frame.stopping:
            break
    return outcome


async def run_if(node: IfNode, frame: Frame) -> Outcome:
    """Run the branch that the condition chooses, and record which. A missing `else` succeeds.

    If the choice depends on an unknown sense or a missing value, it fails and takes neither branch.
    """
    if chosen := frame.checkpoints.go_through(node):  # It has decided once, and that stands.
        frame.announce(node, branch="then" if chosen.id == node.then.id else "else")
        return await frame.execute(chosen)
    if (holds := frame.holds(node.condition)) is None:
        frame.announce(node)
        return frame.undecided(node, node.condition)
    frame.announce(node, branch="then" if holds else "else")
    frame.log_decision(node, node.condition, holds)
    chosen = node.then if holds else node.otherwise
    return SUCCEEDED if chosen is None else await frame.execute(chosen)


async def run_call(node: CallNode, frame: Frame) -> Outcome:
    """Run another workflow on values of its own. It gives its outputs however it ends."""
    called = node.workflow
    assert isinstance(called, Workflow), "validation refuses a path"
    assert node.body
    bound, issues = frame.bind(node, node.bind)
    inputs = with_defaults(called.inputs, node.args | bound)
    if refusal := frame.check_room_on_the_host(node):
        frame.announce(node)
        return refusal
    frame.announce(node, args=inputs)
    if bound and not issues:
        issues = check_values(input_specs(called), inputs, "input", node.id)
    if issues:
        return binding_failed(issues)

    place = frame.checkpoints.place_in(node)
    values = place.values_around(node.body.id) if place else Values({INPUTS: inputs})
    outcome = await replace(frame, values=values).execute(node.body)
    return with_outputs(outcome, called, values)


async def run_checkpoint(node: CheckpointNode, frame: Frame) -> Outcome:
    """Make way here if a more urgent run waits. Run `on_return` if the run has come back."""
    if frame.checkpoints.go_through(node) and node.on_return:
        frame.checkpoints.note_passing(node, frame.lap_numbers)
        if not (outcome := await frame.execute(node.on_return)).succeeded:
            return outcome
    frame.checkpoints.note_passing(node, frame.lap_numbers)
    await frame.sit_out_pause()
    return CANCELED if frame.stopping else SUCCEEDED


Ended = dict[int, Outcome]  # By the child's index, in the order in which they ended.


async def run_parallel_all(node: ParallelAllNode, frame: Frame) -> Outcome:
    """Run all children at once. The first that does not succeed cancels the others."""

    async def first_fault(index: int, ended: Ended) -> int | None:
        return None if ended[index].succeeded else index

    decider, ended = await _run_together(node.children, frame, first_fault)
    return decide(SUCCEEDED if decider is None else ended[decider], ended.values())


async def run_race(node: RaceNode, frame: Frame) -> Outcome:
    """Run all children at once. The first to end wins, and cancels the others."""

    async def earliest(index: int, ended: Ended) -> int:
        if not ended[index].unconfirmed:
            await settle()  # Those that end at this same instant tie with it.
        return min(ended)

    winner, ended = await _run_together(node.children, frame, earliest)
    assert winner is not None
    outcome = decide(ended[winner], ended.values())
    if outcome is not ended[winner] or outcome.unconfirmed or outcome.state is State.CANCELED:
        return outcome
    return Outcome(outcome.state, {"winner": local(node.children[winner].id)}, outcome.error)


async def _run_together(
    children: Sequence[Node], frame: Frame, choose: Callable[[int, Ended], Awaitable[int | None]]
) -> tuple[int | None, Ended]:
    """Run children at once, and cancel the rest as soon as `choose` names one that decides.

    Return that child's index and all the outcomes, once every child has ended.
    """
    ended: Ended = {}
    decider = None
    unstarted = enumerate(children)
    running = len(children)
    frame.pause.add_branches(running - 1)

    async def run_next_child() -> None:
        nonlocal decider, running
        index, child = next(unstarted)  # Trio starts tasks in any order; children start in theirs.
        ended[index] = await branches.execute(child)
        decision = await choose(index, ended)
        if decider is None and decision is not None:
            decider = decision
            branches.stop.fire("sibling_ended")
        running -= 1
        if running:  # The last child to end goes on as this node's own branch.
            frame.pause.add_branches(-1)

    with frame.branch() as branches:
        async with trio.open_nursery() as nursery:
            for index in range(len(children)):
                if index >= SLOTS_PER_PASS:  # A few start in one pass, whatever else is going on.
                    await frame.services.pacer.take_slot()
                nursery.start_soon(run_next_child)
    return decider, ended
