"""Executes one node: announces it, hands it to the function for its type, and reports its end."""

from collections.abc import Awaitable
from typing import Any, assert_never

from msgspec.structs import replace

from roboarc.contracts import workflow as types
from roboarc.contracts.payloads import NodeFinished
from roboarc.contracts.workflow import Node
from roboarc.execution.frame import Frame, binding_failed
from roboarc.execution.nodes import composites, guards, leaves, loops
from roboarc.execution.outcome import CANCELED, Outcome
from roboarc.execution.outputs import forget, publish_end


def interpret(node: Node, frame: Frame) -> Awaitable[Outcome]:
    """Execute a node to its end. After a cancel no node starts, and it leaves no event."""
    return (_execute_stage if node.id in frame.checkpoints.staged else _execute)(node, frame)


async def _execute_stage(node: Node, frame: Frame) -> Outcome:
    """Execute a node that has a checkpoint in it, and again whenever the run goes back into it."""
    with frame.checkpoints.stage(node, frame.values) as stage:
        while True:
            with frame.branch() as own:
                stage.stop, stage.goes_back = own.stop, False
                outcome = await _execute(node, own)
            if not stage.goes_back or outcome.unconfirmed:
                return outcome
            await frame.sit_out_pause()
            if frame.stopping:
                return CANCELED
            frame.checkpoints.turn_back(stage)


async def _execute(node: Node, frame: Frame) -> Outcome:
    if frame.must_wait_before(node):
        await frame.sit_out_pause()
    if frame.stopping:
        return CANCELED
    if node.id in frame.forgotten_by_laps and not frame.checkpoints.is_on_the_way(node):
        forget(frame.values, frame.forgotten_by_laps[node.id])
    if node.bind and node.bindable and not isinstance(node, types.CapabilityNode):
        outcome = await _bind_and_run(node, frame)
    else:
        outcome = await _run(node, frame, None)
    publish_end(frame.values, node, outcome)
    pacer = frame.services.pacer
    if not (outcome.unconfirmed or pacer.take_slot_nowait()):
        await pacer.take_slot()
    frame.emit(node, NodeFinished(node.type, outcome.state, outcome.output, outcome.error))
    return outcome


async def _bind_and_run(node: Node, frame: Frame) -> Outcome:
    bound, issues = frame.bind_own_fields(node, node.bindable)
    if issues:
        frame.announce(node)
        return binding_failed(issues)
    return await _run(replace(node, **bound), frame, bound)


def _run(node: Node, frame: Frame, bound: dict[str, Any] | None) -> Awaitable[Outcome]:
    match node:  # These announce themselves, since they have more to say as they start.
        case types.CapabilityNode():
            return leaves.Step(node, frame).run()
        case types.AskNode():
            return leaves.run_ask(node, frame, bound)
        case types.IfNode():
            return composites.run_if(node, frame)
        case types.CallNode():
            return composites.run_call(node, frame)
        case types.ForEachNode():
            return loops.run_for_each(node, frame)
        case types.GuardNode():
            return guards.run_guard(node, frame)
    frame.announce(node, bound=bound)
    match node:
        case types.WaitNode():
            return leaves.run_wait(node, frame)
        case types.FailNode():
            return leaves.run_fail(node)
        case types.SequenceNode():
            return composites.run_sequence(node, frame)
        case types.FallbackNode():
            return composites.run_fallback(node, frame)
        case types.ParallelAllNode():
            return composites.run_parallel_all(node, frame)
        case types.RaceNode():
            return composites.run_race(node, frame)
        case types.RepeatNode():
            return loops.run_repeat(node, frame)
        case types.RetryNode():
            return loops.run_retry(node, frame)
        case types.TimeoutNode():
            return guards.run_timeout(node, frame)
        case types.EnsureNode():
            return guards.run_ensure(node, frame)
        case types.CheckpointNode():
            return composites.run_checkpoint(node, frame)
        case _:
            assert_never(node)
