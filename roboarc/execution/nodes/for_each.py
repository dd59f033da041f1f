"""for_each: a lap for each item, until one does not succeed. It collects from those that did."""

from typing import Any

import trio

from roboarc.contracts.base import encode
from roboarc.contracts.bindings import MAX_BUILT_BYTES
from roboarc.contracts.values import readings
from roboarc.contracts.workflow import ForEachNode, local, own_nodes
from roboarc.execution.frame import Frame
from roboarc.execution.nodes.loops import lap_frame
from roboarc.execution.outcome import SUCCEEDED, Outcome, failed
from roboarc.execution.room import no_room_for_a_lap


async def run(node: ForEachNode, frame: Frame) -> Outcome:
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
