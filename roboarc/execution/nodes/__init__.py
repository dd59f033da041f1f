"""Executes one node: announces it, hands it to its type's interpreter, and reports its end."""

from collections.abc import Awaitable
from typing import assert_never

from msgspec.structs import replace

from roboarc.contracts import workflow as nodes
from roboarc.contracts.workflow import Node
from roboarc.execution.frame import Frame, bind_own_fields, binding_failed
from roboarc.execution.nodes.composites import (
    run_call,
    run_fallback,
    run_if,
    run_parallel_all,
    run_race,
    run_sequence,
)
from roboarc.execution.nodes.guards import run_ensure, run_guard, run_timeout
from roboarc.execution.nodes.leaves import Step, run_ask, run_fail, run_wait
from roboarc.execution.nodes.loops import run_for_each, run_repeat, run_retry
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
    bound, issues = bind_own_fields(node, node.bindable, frame)
    if issues:
        frame.announce(node)
        return binding_failed(issues)
    return await _run(replace(node, **bound), frame, bound=bound)


def _run(node: Node, frame: Frame, **said: object) -> Awaitable[Outcome]:
    match node:  # These say more as they start.
        case nodes.CapabilityNode():
            step = Step(node, frame)
            frame.announce(node, step.describe())
            return step.run()
        case nodes.CallNode():
            return run_call(node, frame)
        case nodes.ForEachNode():
            return run_for_each(node, frame)
        case nodes.GuardNode():
            return run_guard(node, frame)
        case nodes.AskNode():
            return run_ask(node, frame, said)
    frame.announce(node, said)
    match node:
        case nodes.WaitNode():
            return run_wait(node, frame)
        case nodes.SequenceNode():
            return run_sequence(node, frame)
        case nodes.ParallelAllNode():
            return run_parallel_all(node, frame)
        case nodes.RaceNode():
            return run_race(node, frame)
        case nodes.FallbackNode():
            return run_fallback(node, frame)
        case nodes.TimeoutNode():
            return run_timeout(node, frame)
        case nodes.RetryNode():
            return run_retry(node, frame)
        case nodes.RepeatNode():
            return run_repeat(node, frame)
        case nodes.IfNode():
            return run_if(node, frame)
        case nodes.EnsureNode():
            return run_ensure(node, frame)
        case nodes.FailNode():
            return run_fail(node)
        case _:
            assert_never(node)
