"""The nodes that run a child in laps: repeat, retry and for_each."""

from collections.abc import Callable
from typing import Any

import trio
from msgspec.structs import replace

from roboarc.contracts.base import encode
from roboarc.contracts.bindings import MAX_BUILT_BYTES, Values
from roboarc.contracts.payloads import LapSkipped
from roboarc.contracts.places import Place
from roboarc.contracts.results import State
from roboarc.contracts.senses import SENSE_UNKNOWN
from roboarc.contracts.workflow import ForEachNode, RepeatNode, RetryNode, local
from roboarc.execution.frame import Frame
from roboarc.execution.nodes.leaves import sleep
from roboarc.execution.outcome import CANCELED, SUCCEEDED, Outcome, failed
from roboarc.execution.outputs import VALUE_LIMIT, forget_lap, publish_so_far

SKIP = "lap_skipped"

Keep = Callable[[Values | None], Outcome | None]
"""Takes the values of a lap that succeeded, or None for one given up. May fail the loop."""


async def run_repeat(node: RepeatNode, frame: Frame) -> Outcome:
    """Run the child `count` times, unless it does not succeed or `until` holds after a lap."""
    place = frame.checkpoints.place_in(node)
    if node.count == 0:
        forget_lap(frame.values, node)
    return await _run_laps(node, frame, place, node.count, lambda number: frame.lap(node, number))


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
    """Run a lap for each item, as `run_repeat` does, and collect from those that succeed."""
    try:
        items = frame.values.read(node.over)
    except LookupError as error:
        frame.announce(node)
        return failed("validation_error", str(error))
    if not isinstance(items, list):  # An item of what another loop collected may be null.
        frame.announce(node)
        return failed("validation_error", f"{node.over!r} is null, and so has no items.")
    frame.announce(node, count=len(items))

    def lap(number: int) -> Frame:
        return frame.lap(node, number, frame.values.with_item(node.item, items[number - 1]))

    place = frame.checkpoints.place_in(node)
    if not node.collect:
        return await _run_laps(node, frame, place, len(items), lap)
    output = {"collected": place.collected_by(node.id) if place else []}
    publish_so_far(frame.values, node, output)  # So that each checkpoint has it.
    keep = _collector(node, output["collected"])
    outcome = await _run_laps(node, frame, place, len(items), lap, keep)
    return Outcome(outcome.state, output | outcome.output, outcome.error)


def _collector(node: ForEachNode, collected: list[Any]) -> Keep:
    """Return a function that adds a lap's value to `collected`, up to the limit of its size."""
    size = len(encode(collected)) if collected else 0

    def keep(values: Values | None) -> Outcome | None:
        nonlocal size
        try:
            value = values and values.collect(node.collect or "")
        except ValueError as error:
            problem = f"Node {node.id!r} cannot collect its lap. {error}"
        else:
            if (size := size + len(encode(value))) <= MAX_BUILT_BYTES:
                collected.append(value)
                return None
            problem = f"Node {node.id!r} would collect more than {MAX_BUILT_BYTES:,} bytes."
        return failed(VALUE_LIMIT, problem, limit_bytes=MAX_BUILT_BYTES)

    return keep


async def _run_laps(
    node: RepeatNode | ForEachNode,
    frame: Frame,
    place: Place | None,
    count: int,
    lap: Callable[[int], Frame],
    keep: Keep | None = None,
) -> Outcome:
    """Run the laps that are not behind `place`. With an `until`, a success outputs `met`."""
    done = place.laps_done(node.id) if place else 0
    if place and place.node_id == node.id and place.side != "before":
        if place.side == "past":
            earlier = place.values_around(node.id).get(f"{local(node.id)}.met")
            return _ended(node, met=bool(earlier))
        if end := _test_until(node, lap(done)):
            return end
    for number in range(done + 1, count + 1):
        if number > done + 1:
            if refusal := frame.check_room_for_a_lap(node):
                return refusal
            await trio.lowlevel.checkpoint()  # The child may never have waited.
        if frame.must_wait_before(node.child):
            await frame.sit_out_pause()
        if frame.stopping:
            return CANCELED
        outcome = await _run_lap(node, this_lap := lap(number))
        if outcome and not outcome.succeeded:
            return Outcome(outcome.state, error=outcome.error)
        if keep and (end := keep(this_lap.values if outcome else None)):
            return end
        if end := _test_until(node, this_lap, is_given_up=outcome is None):
            return end
    return _ended(node, met=False)


def _test_until(
    node: RepeatNode | ForEachNode, lap: Frame, is_given_up: bool = False
) -> Outcome | None:
    """Return the loop's end if its `until` holds after this lap, or cannot be decided.

    The values that a lap lacks because it was given up do not end the loop.
    """
    if node.until is None:
        return None
    lap = replace(lap, values=replace(lap.values, is_after_a_lap=True))
    if (holds := lap.holds(node.until)) is None:
        end = lap.undecided(node, node.until)
        return None if is_given_up and end.error and end.error.code != SENSE_UNKNOWN else end
    lap.log_decision(node, node.until, holds)
    return _ended(node, met=True) if holds else None


def _ended(node: RepeatNode | ForEachNode, *, met: bool) -> Outcome:
    return Outcome(State.SUCCEEDED, {"met": met}) if node.until else SUCCEEDED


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
