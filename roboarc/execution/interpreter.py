"""Executes one node: announces it, hands it to its type's interpreter, and reports its end."""

from collections.abc import Awaitable
from typing import assert_never

from msgspec.structs import replace

from roboarc.contracts import workflow as nodes
from roboarc.contracts.workflow import Node
from roboarc.execution import binding
from roboarc.execution.frame import Frame
from roboarc.execution.nodes import (
    ask,
    branch,
    call,
    ensure,
    fail,
    fallback,
    for_each,
    guard,
    parallel,
    repeat,
    retry,
    sequence,
    timeout,
    wait,
)
from roboarc.execution.nodes.capability import Step
from roboarc.execution.outcome import CANCELED, Outcome


async def interpret(node: Node, frame: Frame) -> Outcome:
    if frame.pause.requested:
        await frame.sit_out_pause()
    if frame.stopping:  # The one gate: nothing starts after a cancel, and it leaves no event.
        return CANCELED
    if node.bindable and node.bind and not isinstance(node, nodes.CapabilityNode):
        outcome = await _bind_and_run(node, frame)
    else:
        outcome = await _run(node, frame)
    if not (outcome.unconfirmed or frame.rig.pacer.take_turn_nowait()):
        await frame.rig.pacer.take_turn()
    finished = {
        "node_type": node.type,
        "state": outcome.state,
        "output": outcome.output,
        "error": outcome.error,
    }
    frame.emit("node.finished", node, finished)
    return outcome


async def _bind_and_run(node: Node, frame: Frame) -> Outcome:
    bound, issues = binding.own_values(node, node.bindable, frame)
    if issues:
        frame.announce(node)
        return binding.refusal(issues)
    return await _run(replace(node, **bound), frame, bound=bound)


def _run(node: Node, frame: Frame, **said: object) -> Awaitable[Outcome]:
    match node:  # These say more as they start.
        case nodes.CapabilityNode():
            step = Step(node, frame)
            frame.announce(node, step.describe())
            return step.run()
        case nodes.CallNode():
            return call.run(node, frame)
        case nodes.ForEachNode():
            return for_each.run(node, frame)
        case nodes.GuardNode():
            return guard.run(node, frame)
        case nodes.AskNode():
            return ask.run(node, frame, said)
    frame.announce(node, said)
    match node:
        case nodes.WaitNode():
            return wait.run(node, frame)
        case nodes.SequenceNode():
            return sequence.run(node, frame)
        case nodes.ParallelAllNode():
            return parallel.run_all(node, frame)
        case nodes.RaceNode():
            return parallel.run_race(node, frame)
        case nodes.FallbackNode():
            return fallback.run(node, frame)
        case nodes.TimeoutNode():
            return timeout.run(node, frame)
        case nodes.RetryNode():
            return retry.run(node, frame)
        case nodes.RepeatNode():
            return repeat.run(node, frame)
        case nodes.IfNode():
            return branch.run(node, frame)
        case nodes.EnsureNode():
            return ensure.run(node, frame)
        case nodes.FailNode():
            return fail.run(node)
        case _:
            assert_never(node)
