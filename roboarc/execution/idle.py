"""Queues a workflow each time that the robot has run out of work."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from roboarc.contracts.base import MAX_PRIORITY
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError
from roboarc.event_log import EventLog
from roboarc.execution.manager import RunManager
from roboarc.execution.run import Run
from roboarc.execution.submission import Submission

STARTED_BY = "--idle"
PRIORITY = -MAX_PRIORITY - 1


@asynccontextmanager
async def when_idle(
    runs: RunManager, latest: Callable[[], Workflow], log: EventLog
) -> AsyncIterator[None]:
    """Within the block, queue `latest()` when a run that used the robot ends and none follows.

    A run that anyone asked to stop or to pause has not run out of work. One that waits for its
    `start_when` is no work yet, so the robot can go and charge meanwhile.
    """

    def review(ended: Run) -> None:
        assert ended.outcome
        is_unconfirmed = ended.outcome.error and ended.outcome.error.unconfirmed
        if ended._canceled_by or is_unconfirmed or not ended._entry.needs:
            return
        workflow = latest()
        others = runs.active.values()
        if any(run.workflow.id == workflow.id for run in (ended, *others)):
            return
        if any(map(_is_work, others)) or runs.is_held_still:
            return
        submission = Submission(
            workflow=workflow, inputs={}, started_by=STARTED_BY, priority=PRIORITY, by_rule=True
        )
        try:
            runs.start(submission)
        except RoboArcError as error:
            log.notify(f"--idle could not start {workflow.id!r}: {error}")

    def call_off(cancelled: Run) -> None:
        """Keep an idle run that waits, as one that has made way, from starting after a cancel."""
        if runs.is_held_still:  # The stop or the pause keeps it waiting.
            return
        if cancelled._entry.needs and cancelled._entry.priority != PRIORITY:
            for run in [each for each in runs.active.values() if each._entry.priority == PRIORITY]:
                if run._is_in_line:
                    run._cancel_and_halt(STARTED_BY, "the cancel of another run")

    runs.on_end.append(review)
    runs.on_cancel.append(call_off)
    try:
        yield
    finally:
        runs.on_end.remove(review)
        runs.on_cancel.remove(call_off)


def comes_first(run: Run) -> bool:
    """Return whether new work would have to wait for this run. An idle run may make way."""
    yields = run._entry.priority == PRIORITY and (run._entry.makes_way or not run._is_under_way)
    return _is_work(run) and not yields


def _is_work(run: Run) -> bool:
    is_waiting_for_senses = run._is_in_line and run._entry.is_ready is False
    return bool(run._entry.needs) and not is_waiting_for_senses
