"""The nodes that run a child in laps: repeat, retry and for_each."""

from typing import Any

import trio

from roboarc.contracts.base import encode
from roboarc.contracts.bindings import MAX_BUILT_BYTES
from roboarc.contracts.payloads import LapSkipped
from roboarc.contracts.results import State
from roboarc.contracts.workflow import ForEachNode, RepeatNode, RetryNode
from roboarc.execution.frame import Frame
from roboarc.execution.nodes.leaves import sleep
from roboarc.execution.outcome import CANCELED, SUCCEEDED, Outcome, failed
from roboarc.execution.outputs import Collector, forget_lap, publish

SKIP = "lap_skipped"


async def run_repeat(node: RepeatNode, frame: Frame) -> Outcome:
    """Run the child `count` times, unless it does not succeed or `until` holds after a lap.

    If `until` depends on an unknown sense, it fails and begins no further lap.
    """
    place = frame.checkpoints.place_in(node)
    first = place.laps[node.id] if place else 1
    side = place.side if place and place.node_id == node.id else "before"
    if side == "past" or first > node.count:
        return SUCCEEDED
    outcome = SUCCEEDED if side == "after" else await _run_lap(node, frame.lap(node, first))
    for iteration in range(first + 1, node.count + 1):
        if outcome and not outcome.succeeded:
            break
        if outcome and node.until:
            if (holds := frame.holds(node.until)) is None:
                return frame.undecided(node, node.until)
            frame.log_decision(node, node.until, holds)
            if holds:
                break
        if refusal := frame.check_room_for_a_lap(node):
            return refusal
        await trio.lowlevel.checkpoint()  # The child may never have waited.
        outcome = await _run_lap(node, frame.lap(node, iteration))
    return outcome or SUCCEEDED


async def run_retry(node: RetryNode, frame: Frame) -> Outcome:
    """Run the child again after a failure or a timeout whose end was observed, up to `attempts`."""
    place = frame.checkpoints.place_in(node)
    first = place.laps[node.id] if place else 1
    outcome = await frame.lap(node, first).execute(node.child)
    for attempt in range(first + 1, node.attempts + 1):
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
    place = frame.checkpoints.place_in(node)
    collected = place.collected_by(node.id) if place and node.collect else []
    output = {"collected": collected} if node.collect else {}
    publish(frame.values, node, output, succeeded=False)  # So that each checkpoint has it.
    done = place.laps_done(node.id) if place else 0
    outcome = await _run_laps(node, frame, items, done, collected)
    return Outcome(outcome.state, output, outcome.error)


async def _run_laps(
    node: ForEachNode, frame: Frame, items: list[Any], done: int, collected: list[Any]
) -> Outcome:
    collector, size = Collector(node), len(encode(collected)) if collected else 0
    for number, item in enumerate(items[done:], done + 1):
        if number > done + 1:
            if refusal := frame.check_room_for_a_lap(node):
                return refusal
            await trio.lowlevel.checkpoint()  # The child may never have waited.
        if frame.must_wait_before(node.child):
            await frame.sit_out_pause()
        if frame.stopping:  # A lap that never begins forgets nothing of the last.
            return CANCELED
        if not frame.checkpoints.is_on_the_way(node.child):
            collector.begin_lap(frame.values)
        values = frame.values.with_item(node.item, item)
        outcome = await _run_lap(node, frame.lap(node, number, values))
        if outcome and not outcome.succeeded:
            return outcome
        if node.collect:
            value = collector.read(values) if outcome else None
            if (size := size + len(encode(value))) > MAX_BUILT_BYTES:
                message = f"Node {node.id!r} would collect more than {MAX_BUILT_BYTES:,} bytes."
                return failed("value_limit_reached", message, limit_bytes=MAX_BUILT_BYTES)
            collected.append(value)
    return SUCCEEDED


async def _run_lap(node: RepeatNode | ForEachNode, lap: Frame) -> Outcome | None:
    """Run a lap. Return None if a person has given it up.

    Such a lap is entered only for the `on_return` of a checkpoint that the run comes back to.
    """
    checkpoints = lap.checkpoints
    skips = (each for each in checkpoints.skips if each.loop == node.id)
    skip = next((each for each in skips if each.laps.items() <= lap.lap_numbers.items()), None)
    if skip is None or lap.stopping:
        return await lap.execute(node.child)
    if checkpoints.is_on_the_way(node.child) and checkpoints.on_return:
        with lap.branch() as own, checkpoints.ending_on_arrival(lambda: own.stop.fire(SKIP)):
            outcome = await own.execute(node.child)
        if own.stop.reason != SKIP or outcome.state not in (State.SUCCEEDED, State.CANCELED):
            return outcome
    checkpoints.leave_the_way()
    checkpoints.skips.remove(skip)
    checkpoints.note_lasting_work()
    forget_lap(lap.values, node)
    lap.emit(node, LapSkipped())
    return None
