"""Ends a run whose events would use up the memory that every run needs in order to stop."""

from roboarc.contracts.workflow import Node
from roboarc.execution import journal
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import Outcome, failed


def no_room_for_a_lap(node: Node, frame: Frame) -> Outcome | None:
    if not frame.journal.is_full(_reserve(frame)):
        return no_room_on_the_host(node, frame)
    message = f"Node {node.id!r} cannot loop again: the run's events have reached their limit."
    return failed("event_limit_reached", message, limit_bytes=journal.MAX_RUN_BYTES)


def no_room_on_the_host(node: Node, frame: Frame) -> Outcome | None:
    if not frame.journal.crowds_the_host(_reserve(frame)):
        return None
    message = f"Node {node.id!r} cannot go on: the active runs' events have reached their limit."
    return failed("event_limit_reached", message, limit_bytes=journal.MAX_ACTIVE_BYTES)


def _reserve(frame: Frame) -> int:
    return 0 if frame.cleanup_deadline is None else journal.CLEANUP_RESERVE_BYTES
