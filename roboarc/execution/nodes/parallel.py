"""parallel_all and race: all children start, one decides, and the rest are cancelled together."""

from collections.abc import Awaitable, Callable, Sequence

import trio

from roboarc.clock import settle
from roboarc.contracts.results import State
from roboarc.contracts.workflow import Node, ParallelAllNode, RaceNode, local
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import SUCCEEDED, Outcome, decide
from roboarc.execution.pacer import TURNS_PER_PASS

Ended = dict[int, Outcome]  # By the child's index, in the order in which they ended.


async def run_all(node: ParallelAllNode, frame: Frame) -> Outcome:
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
