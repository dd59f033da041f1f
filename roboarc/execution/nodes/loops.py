"""The nodes that run a child in laps: repeat, retry and for_each."""

from typing import Any

import trio
from msgspec.structs import replace

from roboarc.contracts.base import encode
from roboarc.contracts.bindings import MAX_BUILT_BYTES, Values, readings
from roboarc.contracts.workflow import ForEachNode, RepeatNode, RetryNode, local, own_nodes
from roboarc.execution.frame import Frame, holds, no_room_for_a_lap
from roboarc.execution.nodes.leaves import sleep
from roboarc.execution.outcome import SUCCEEDED, Outcome, failed

# repeat: `count` times, unless the child does not succeed or `until` holds after a lap.
#
# It fails, and begins no further lap, if `until` depends on a sense that is unknown.


async def run_repeat(node: RepeatNode, frame: Frame) -> Outcome:
    outcome = await run_lap(node, frame, "iteration", 1)
    for iteration in range(2, node.count + 1):
        if not outcome.succeeded:
            break
        if node.until and (answer := holds(node, node.until, frame)):
            return answer if isinstance(answer, Outcome) else outcome
        if refusal := no_room_for_a_lap(node, frame):
            return refusal
        await trio.lowlevel.checkpoint()  # The child may never have waited.
        outcome = await run_lap(node, frame, "iteration", iteration)
    return outcome


# retry: again after a failure or a timeout whose end was observed, up to `attempts` in all.


async def run_retry(node: RetryNode, frame: Frame) -> Outcome:
    outcome = await run_lap(node, frame, "attempt", 1)
    for attempt in range(2, node.attempts + 1):
        if not outcome.recoverable_from(node.errors) or frame.stopping:
            break
        if refusal := no_room_for_a_lap(node, frame):
            return refusal
        await sleep(node.delay_ms, frame)
        await frame.sit_out_pause()
        if frame.stopping and outcome.cleanup_failed:  # No attempt will make up for it now.
            break
        outcome = await run_lap(node, frame, "attempt", attempt)
    return outcome


# for_each: a lap for each item, until one does not succeed. It collects from those that did.


async def run_for_each(node: ForEachNode, frame: Frame) -> Outcome:
    items = frame.values.get(node.over)
    if not isinstance(items, list):  # An item of what another loop collected may be null.
        frame.announce(node)
        return failed("validation_error", f"{node.over!r} is null, and so has no items.")
    frame.announce(node, {"count": len(items)})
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
            if refusal := no_room_for_a_lap(node, frame):
                return refusal
            await trio.lowlevel.checkpoint()  # The child may never have waited.
        for source in sources:
            frame.values.given.pop(source, None)
        values = frame.values.with_item(node.item, item)
        outcome = await lap_frame(node, frame, "iteration", number, values).execute(node.child)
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
    """What `collect` reads in the loop. No lap may collect what an earlier one left there."""
    if not node.collect:
        return set()
    inside = {local(below.id) for below in own_nodes(node.child)}
    return inside & {source for source, _ in readings(node.collect)}


# What the loops share: numbered laps.


def lap_frame(
    node: RetryNode | RepeatNode | ForEachNode, frame: Frame, name: str, lap: int, values: Values
) -> Frame:
    said = {**frame.laps, name: lap}
    if frame.version >= 3:
        said["laps"] = {**said.get("laps", {}), node.id: lap}
    return replace(frame, laps=said, values=values)


async def run_lap(node: RetryNode | RepeatNode, frame: Frame, name: str, lap: int) -> Outcome:
    return await lap_frame(node, frame, name, lap, frame.values).execute(node.child)
