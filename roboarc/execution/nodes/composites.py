"""The nodes that choose and order children: sequence, fallback, if, call, parallel_all and race."""

from collections.abc import Awaitable, Callable, Sequence

import trio
from msgspec.structs import replace

from roboarc.contracts.bindings import INPUTS, Values
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.results import State
from roboarc.contracts.workflow import (
    ERROR_FIELDS,
    CallNode,
    FallbackNode,
    IfNode,
    Node,
    ParallelAllNode,
    RaceNode,
    SequenceNode,
    Workflow,
    local,
)
from roboarc.execution.frame import Frame, bind_values, binding_failed, holds, no_room_on_the_host
from roboarc.execution.outcome import SUCCEEDED, Outcome, decide
from roboarc.execution.pacer import TURNS_PER_PASS
from roboarc.support.clock import settle
from roboarc.workflow.values import check_values, input_specs

# sequence: in order, until a child does not succeed. Its outcome is its last child's.


async def run_sequence(node: SequenceNode, frame: Frame) -> Outcome:
    for child in node.children:
        outcome = await frame.execute(child)
        if not outcome.succeeded:
            break
    return outcome


# fallback: in order, for as long as each child fails or times out with its end observed.


async def run_fallback(node: FallbackNode, frame: Frame) -> Outcome:
    given = frame.values.given
    for child in node.children:
        if "error" in (earlier := given.get(local(child.id), {})):  # From a loop's last lap.
            frame.publish(child, {**earlier, "error": None})
    for child in node.children:
        outcome = await frame.execute(child)
        if outcome.error:
            error = {name: getattr(outcome.error, name) for name in ERROR_FIELDS}
            frame.publish(child, {**given.get(local(child.id), {}), "error": error})
        if not outcome.recoverable_from(node.errors) or child is node.children[-1]:
            break
        await frame.sit_out_pause()  # Here, so that a cancel in the pause does not hide this end.
        if frame.stopping:
            break
    return outcome


# if: the chosen branch's outcome; a success if there is no `else` to choose.
#
# It fails, and takes neither branch, if the choice depends on a sense that is unknown.


async def run_if(node: IfNode, frame: Frame) -> Outcome:
    answer = holds(node, node.condition, frame)
    if isinstance(answer, Outcome):
        return answer
    chosen = node.then if answer else node.otherwise
    return SUCCEEDED if chosen is None else await frame.execute(chosen)


# call: runs another workflow on values of its own. However it ends, it gives its outputs.


async def run_call(node: CallNode, frame: Frame) -> Outcome:
    called = node.workflow
    assert isinstance(called, Workflow), "validation refuses a path"
    assert node.body
    bound, issues = bind_values(node, node.bind, frame)
    inputs = with_defaults(called.inputs, node.args | bound)
    if refusal := no_room_on_the_host(node, frame):
        frame.announce(node)
        return refusal
    frame.announce(node, {"args": inputs})
    if bound and not issues:
        issues = check_values(input_specs(called), inputs, "input", node.id)
    if issues:
        return binding_failed(issues)

    values = Values({INPUTS: inputs})
    outcome = await replace(frame, values=values).execute(node.body)
    output = values.gather(called.outputs)
    frame.publish(node, output)
    return Outcome(outcome.state, output, outcome.error)


# parallel_all and race: all children start, one decides, and the rest are cancelled together.

Ended = dict[int, Outcome]  # By the child's index, in the order in which they ended.


async def run_parallel_all(node: ParallelAllNode, frame: Frame) -> Outcome:
    async def first_fault(index: int, ended: Ended) -> int | None:
        return None if ended[index].succeeded else index

    decider, ended = await _run_together(node.children, frame, first_fault)
    return decide(SUCCEEDED if decider is None else ended[decider], ended.values())


async def run_race(node: RaceNode, frame: Frame) -> Outcome:
    async def earliest(index: int, ended: Ended) -> int:
        if not ended[index].unconfirmed:
            await settle()  # Those that end at this same instant tie with it.
        return min(ended)

    winner, ended = await _run_together(node.children, frame, earliest)
    assert winner is not None
    outcome = decide(ended[winner], ended.values())
    if outcome is not ended[winner] or outcome.unconfirmed or outcome.state is State.CANCELED:
        return outcome
    output = {"winner": local(node.children[winner].id)}
    frame.publish(node, output)
    return Outcome(outcome.state, output, outcome.error)


async def _run_together(
    children: Sequence[Node], frame: Frame, choose: Callable[[int, Ended], Awaitable[int | None]]
) -> tuple[int | None, Ended]:
    """Returns once every child has ended, with the first decision that was made."""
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
                if index >= TURNS_PER_PASS:  # A few start in one pass, whatever else is going on.
                    await frame.rig.pacer.take_turn()
                nursery.start_soon(run_next_child)
    return decider, ended
