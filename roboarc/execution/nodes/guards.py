"""The nodes that watch over a child: timeout, guard and ensure."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio
from msgspec.structs import replace

from roboarc.contracts.base import encode
from roboarc.contracts.bindings import Values
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.senses import Breach
from roboarc.contracts.status import Owner
from roboarc.contracts.workflow import (
    CapabilityNode,
    EnsureNode,
    GuardNode,
    Node,
    TimeoutNode,
    capability_nodes,
    scope,
)
from roboarc.execution.frame import Frame
from roboarc.execution.nodes.leaves import Step
from roboarc.execution.outcome import CANCELED, CLEANUP_FAILED, Outcome, decide, failed
from roboarc.execution.pause import Pause
from roboarc.execution.services import not_written
from roboarc.senses.watch import Watch
from roboarc.support.clock import settle
from roboarc.support.stop_signal import StopSignal
from roboarc.workflow.resources import lasting_steps, only_stops_below, resources_below
from roboarc.workflow.static_values import static_values_of_all_branches


async def run_timeout(node: TimeoutNode, frame: Frame) -> Outcome:
    """Cancel the child at the deadline, and end as `timed_out` once its end is observed."""
    reason = f"deadline of {node.id}"
    with frame.branch() as limited:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_fire_after, node.timeout_ms, limited, reason)
            outcome = await limited.execute(node.child)
            nursery.cancel_scope.cancel()
    if limited.stop.reason != reason:
        return outcome
    message = f"Node {node.id!r} passed its deadline of {node.timeout_ms} ms."
    details = {"timeout_ms": node.timeout_ms, "child": outcome.summary()}
    overdue = Outcome(State.TIMED_OUT, error=ErrorInfo("node_timeout", message, details))
    return decide(overdue, [outcome])


async def _fire_after(duration_ms: int, frame: Frame, reason: str) -> None:
    """Fire the frame's stop after a time on the run's clock."""
    with frame.pause.timer(duration_ms):
        await trio.sleep_forever()
    await settle()  # Work that ends at the deadline itself is in time.
    if frame.checkpoints.is_away:  # Since this very instant. A cleanup must wait its turn.
        with frame.checkpoints.guarding(lambda: frame.stop.fire(reason)):
            await frame.halt.wait()
    frame.stop.fire(reason)


async def run_guard(node: GuardNode, frame: Frame) -> Outcome:
    """Run the child only while a condition holds.

    Once the guard has tripped, nothing inside it moves again: cleanups there are cut short. It
    sleeps while its run has made way. While only a `for_ms` keeps it from tripping, the child does
    not begin, nor go on from a pause.
    """
    board, checkpoints = frame.services.senses, frame.checkpoints
    watch = Watch(board, node.condition, frame.values, excuse_at_first=True)
    breach = watch.breach()
    frame.announce(node, readings=board.readings_of(node.condition))
    if breach:
        return _tripped(node, breach)

    def check() -> None:
        nonlocal breach
        is_awake = guarded.halt.reason is None and not checkpoints.is_away
        if is_awake and (found := watch.breach()):
            breach = found
            frame.journal.log(node.id, "warning", _message(node, found), readings=found.readings)
            # The halt comes first, so that a cleanup's stop capabilities know they are spared.
            guarded.halt.fire(f"guard {node.id!r}")
            guarded.stop.fire("guard_tripped")

    with frame.branch() as branch:
        halts, guards = (*frame.outer_halts, frame.halt), (*frame.guards, watch)
        guarded = replace(branch, halt=StopSignal(), outer_halts=halts, guards=guards)
        with (
            frame.halt.listening(guarded.halt.fire),
            watch.calling(check),
            checkpoints.guarding(check),
        ):
            await guarded.sit_out_excuses(watch)
            outcome = await guarded.execute(node.child)
    if breach is None:
        return outcome
    return decide(_tripped(node, breach, child=outcome.summary()), [outcome])


def _tripped(node: GuardNode, breach: Breach, **details: object) -> Outcome:
    message = _message(node, breach)
    return failed(
        "guard_tripped", message, reason=breach.reason, readings=breach.readings, **details
    )


def _message(node: GuardNode, breach: Breach) -> str:
    return f"Guard {node.id!r} tripped: {breach.message}."


OVERDUE = "cleanup_timeout"


async def run_ensure(node: EnsureNode, frame: Frame) -> Outcome:
    """Run the cleanup after the child, however that ended.

    The cleanup is shielded from a cancel, has a deadline of its own, and no other run takes its
    resources first. In a pause its stop capabilities run, and the rest waits. After a halt, such as
    a stop-all, it is cut short and only its stop capabilities run.
    """
    frame.checkpoints.note_lasting_work()
    profile, store = frame.services.profile, frame.services.store
    needs = resources_below(node.cleanup, profile)
    acts = store and (needs or lasting_steps(node.cleanup, profile))
    if store and not acts and not store.has_begun(frame.journal.run_id):  # It may yet be refused.
        steps = capability_nodes(node.cleanup)
        acts = [step for step in steps if not profile.capability(step.capability).stops]
    if not (store and acts) or frame.ensure_deadline is not None:
        return await _run_then_clean_up(node, frame, needs)
    # A cleanup never waits for the disk, so what it may do is written down before the child.
    owner = Owner(frame.journal.run_id, node.id, "cleanup")
    try:
        with frame.stop.move_on(), frame.pause.idle(frame.stop):
            problem = await store.write_ahead(owner, needs)
        await frame.sit_out_pause()
        if frame.stopping:
            return CANCELED
        return (
            not_written(node.id, problem)
            if problem
            else await _run_then_clean_up(node, frame, needs)
        )
    finally:
        store.settled(owner)


async def _run_then_clean_up(node: EnsureNode, frame: Frame, needs: list[str]) -> Outcome:
    for step in capability_nodes(node.cleanup):
        frame.started_stops.pop(step.id, None)  # Left by an earlier lap.

    deadline = StopSignal()
    shielded = replace(frame, stop=deadline, ensure_deadline=deadline)
    if only_stops_below(node.cleanup, frame.services.profile):
        shielded = replace(shielded, pause=Pause())
    with (
        frame.services.arbiter.reserving(frame.journal.run_id, needs) as keep_all,
        frame.checkpoints.owing(node.cleanup),
    ):
        with frame.stop.listening(lambda _: keep_all()):
            child = await frame.execute(node.child)
        keep_all()
        frame.checkpoints.note_lasting_work()
        cleanups, cut_short = await _clean_up(node, shielded)

    own = CANCELED if child.succeeded and not cleanups[0].succeeded else child
    for cleanup in cleanups:
        if not cleanup.succeeded and not (cut_short and cleanup.state is State.CANCELED):
            own = _cleanup_failed(node, child, cleanup, overdue=deadline.reason is not None)
            break
    return decide(own, [child, *cleanups])


async def _clean_up(node: EnsureNode, frame: Frame) -> tuple[list[Outcome], bool]:
    """Run the cleanup. A pause or a halt calls its stop capabilities early.

    Return its outcome followed by those of the early stops, and whether it was cut short.
    """
    early_stops: list[Outcome] = []
    cut_short = False

    async def run_stop(stop: CapabilityNode, its_frame: Frame) -> None:
        if Step(stop, its_frame).args not in frame.started_stops.get(stop.id, ()):
            early_stops.append(await replace(its_frame, pause=Pause()).execute(stop))

    def start_stops(nursery: trio.Nursery) -> None:
        for stop, its_frame in _stops_in(node.cleanup, frame):
            nursery.start_soon(run_stop, stop, its_frame)

    def cut(reason: str) -> None:
        nonlocal cut_short
        cut_short = True
        message = f"Cleanup {node.cleanup.id!r} is cut short by {reason}; only its stops run"
        frame.journal.log(node.id, "warning", message)
        cleanup.stop.fire("run_cancel")
        # At once, not after the step that is being cut: that step may be the one that hangs.
        start_stops(nursery)

    if frame.pause.requested and frame.halt.reason is None:
        async with _within_the_deadline(node, frame) as nursery:
            start_stops(nursery)
        await replace(frame, stop=frame.halt).sit_out_pause()  # Its deadline has yet to begin.
    async with _within_the_deadline(node, frame) as nursery:
        with frame.branch() as cleanup, frame.halt.listening(cut):
            outcome = await cleanup.execute(node.cleanup)
    if isinstance(node.cleanup, CapabilityNode) and early_stops:
        return early_stops, cut_short  # That stop was the whole cleanup.
    return [outcome, *early_stops], cut_short


@asynccontextmanager
async def _within_the_deadline(node: EnsureNode, frame: Frame) -> AsyncIterator[trio.Nursery]:
    """Fire the frame's stop if the block and the tasks in its nursery take too long."""
    async with trio.open_nursery() as timer:
        timer.start_soon(_fire_after, node.cleanup_timeout_ms, frame, OVERDUE)
        async with trio.open_nursery() as nursery:
            yield nursery
        timer.cancel_scope.cancel()


def _cleanup_failed(node: EnsureNode, child: Outcome, cleanup: Outcome, overdue: bool) -> Outcome:
    if overdue:
        cause = f"passed its deadline of {node.cleanup_timeout_ms} ms."
    else:
        cause = f"did not succeed: {cleanup.error.message if cleanup.error else cleanup.state}"
    message = f"Cleanup {node.cleanup.id!r} {cause}"
    return failed(CLEANUP_FAILED, message, child=child.summary(), cleanup=cleanup.summary())


def _stops_in(cleanup: Node, frame: Frame) -> list[tuple[CapabilityNode, Frame]]:
    """Return the stop capabilities of a cleanup, each ready to be called by itself.

    The calls and loops around a stop are not run, so its bindings are worked out here. A stop in a
    loop comes once for each set of arguments that the laps would give it.
    """
    stops: dict[tuple[str, bytes], tuple[CapabilityNode, Frame]] = {}
    elsewhere = replace(frame, values=Values({}))  # A called workflow never reads its caller's.
    for node, known, _ in static_values_of_all_branches(cleanup, frame.values):
        if (
            isinstance(node, CapabilityNode)
            and frame.services.profile.capability(node.capability).stops
        ):
            bind = node.bind | {name: {"value": value} for name, value in known.items()}
            its_frame = frame if scope(node.id) == scope(cleanup.id) else elsewhere
            stops[node.id, encode(known)] = replace(node, bind=bind), its_frame
    return list(stops.values())
