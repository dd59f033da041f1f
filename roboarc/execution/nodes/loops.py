"""The nodes that run a child in laps: repeat, retry and for_each."""

from typing import Any

import trio

from roboarc.contracts.base import encode
from roboarc.contracts.bindings import MAX_BUILT_BYTES, splits_of
from roboarc.contracts.workflow import ForEachNode, RepeatNode, RetryNode, local, own_nodes
from roboarc.execution.frame import Frame
from roboarc.execution.nodes.leaves import sleep
from roboarc.execution.outcome import SUCCEEDED, Outcome, failed


async def run_repeat(node: RepeatNode, frame: Frame) -> Outcome:
    """Run the child `count` times, unless it does not succeed or `until` holds after a lap.

    If `until` depends on an unknown sense, it fails and begins no further lap.
    """
    outcome = await frame.lap(node, 1).execute(node.child)
    for iteration in range(2, node.count + 1):
        if not outcome.succeeded:
            break
        if node.until:
            if (holds := frame.holds(node.until)) is None:
                return frame.undecided(node, node.until)
            frame.log_decision(node, node.until, holds)
            if holds:
                break
        if refusal := frame.check_room_for_a_lap(node):
            return refusal
        await trio.lowlevel.checkpoint()  # The child may never have waited.
        outcome = await frame.lap(node, iteration).execute(node.child)
    return outcome


async def run_retry(node: RetryNode, frame: Frame) -> Outcome:
    """Run the child again after a failure or a timeout whose end was observed, up to `attempts`."""
    outcome = await frame.lap(node, 1).execute(node.child)
    for attempt in range(2, node.attempts + 1):
        if not outcome.recoverable_from(node.errors) or frame.stopping:
            break
        if refusal := frame.check_room_for_a_lap(node):
            return refusal
        await sleep(node.delay_ms, frame)
        await frame.sit_out_pause()
        if frame.stopping and outcome.cleanup_failed:  # No attempt will make up for it now.
            break
        outcome = await frame.lap(node, attempt).execute(node.child)
    return outcome


async def run_for_each(node: ForEachNode, frame: Frame) -> Outcome:
    """Run a lap for each item, until one does not succeed. Collect from those that did."""
    items = frame.values.get(node.over)
    if not isinstance(items, list):  # An item of what another loop collected may be null.
        frame.announce(node)
        return failed("validation_error", f"{node.over!r} is null, and so has no items.")
    frame.announce(node, count=len(items))
    collected: list[Any] = []
    outcome = await _run_laps(node, frame, items, collected)
    output = {"collected": collected} if node.collect else {}
    frame.publish(node, output)
    return Outcome(outcome.state, output, outcome.error)


async def _run_laps(
    node: ForEachNode, frame: Frame, items: list[Any], collected: list[Any]
) -> Outcome:
    sources, size = _sources_inside(node), 0
    for number, item in enumerate(items, 1):
        if number > 1:
            if refusal := frame.check_room_for_a_lap(node):
                return refusal
            await trio.lowlevel.checkpoint()  # The child may never have waited.
        for source in sources:
            frame.values.given.pop(source, None)
        values = frame.values.with_item(node.item, item)
        outcome = await frame.lap(node, number, values).execute(node.child)
        if not outcome.succeeded:
            return outcome
        if node.collect:
            value = values.get(node.collect)
            if (size := size + len(encode(value))) > MAX_BUILT_BYTES:
                message = f"Node {node.id!r} would collect more than {MAX_BUILT_BYTES:,} bytes."
                return failed("value_limit_reached", message, limit_bytes=MAX_BUILT_BYTES)
            collected.append(value)
    return SUCCEEDED


def _sources_inside(node: ForEachNode) -> set[str]:
    """Return the nodes in the loop that `collect` reads. Each lap clears their output."""
    if not node.collect:
        return set()
    inside = {local(below.id) for below in own_nodes(node.child)}
    return inside & {source for source, _ in splits_of(node.collect)}
