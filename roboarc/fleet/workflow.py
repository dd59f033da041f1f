"""A mission, as a workflow of Temporal: claim a robot, and then stay with that one to the end.

Temporal replays this code on the missions that are open, so a change must keep the order of its
activities and memos, or use `workflow.patched`.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, NoReturn

from msgspec.structs import replace
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from roboarc.contracts.announcements import describe_error
from roboarc.contracts.decoding import Misfit, convert
from roboarc.contracts.results import ErrorInfo, State
from roboarc.fleet import missions
from roboarc.fleet.missions import End, Order, Pin, Record

CALL = timedelta(seconds=5)
SILENT_WORKER = timedelta(seconds=10)
NO_LIMIT = timedelta(days=3650)
AGAIN = RetryPolicy(initial_interval=timedelta(seconds=0.5), backoff_coefficient=1)


@workflow.defn(name=missions.MISSION)
class Mission:
    """Completes if its run succeeded. It is canceled only if it never began or rest was seen."""

    def __init__(self) -> None:
        self._record = Record()

    @workflow.run
    async def run(self, *given: Any) -> End:
        try:
            order = convert(given[0] if len(given) == 1 else list(given), Order)
        except Misfit as misfit:
            self._give_up("BadOrder", "bad_order", f"The mission's input is wrong: {misfit}")
        self._record = Record.of(order)
        if missions.MEMO not in workflow.memo():  # As when a schedule has started it.
            self._note(self._record)
        while pin := await self._claim(order):
            self._note(Record.of(order, pin))
            if end := await self._attend(pin):
                return self._finish(end)
            self._note(Record.of(order))  # Its host says that it never began, and never will.
        raise asyncio.CancelledError

    async def _claim(self, order: Order) -> Pin | None:
        """Wait for a robot to take the order. Return None if the mission is cancelled first."""
        if _is_cancelled():
            return None
        info, deadline = workflow.info(), None
        if order.start_within_ms:
            deadline = info.workflow_start_time + timedelta(milliseconds=order.start_within_ms)
            if deadline <= workflow.now():
                self._too_late()
        claiming: asyncio.Task[Pin] = workflow.start_activity(
            missions.CLAIM,
            args=[order, info.first_execution_run_id],
            result_type=Pin,
            task_queue=missions.claim_queue(order.robot),
            start_to_close_timeout=CALL,
            schedule_to_close_timeout=deadline - workflow.now() if deadline else None,
            retry_policy=AGAIN,
        )
        await _until(lambda: claiming.done() or _is_cancelled())
        try:
            return None if _is_cancelled() else claiming.result()
        except ActivityError as error:
            match cause := error.cause:
                case ApplicationError(type=missions.NO_ROBOT_CAN):
                    self._give_up(missions.NO_ROBOT_CAN, "no_robot_can_run", cause.message)
                case ApplicationError(type=missions.WAS_RESET):
                    raise cause from None
            if deadline is None:
                self._give_up("ClaimFailed", "claim_failed", str(cause))
            self._too_late()

    async def _attend(self, pin: Pin) -> End | None:
        """Wait for the robot's word, however long it takes. None means that nothing began."""
        queue = missions.robot_queue(pin.robot)
        attending: asyncio.Task[End | None] = workflow.start_activity(
            missions.ATTEND,
            pin.claim,
            result_type=End | None,  # type: ignore[arg-type]
            task_queue=queue,
            start_to_close_timeout=NO_LIMIT,
            heartbeat_timeout=SILENT_WORKER,
            retry_policy=AGAIN,
        )
        await _until(lambda: attending.done() or _is_cancelled())
        if not attending.done():
            # An activity hears of its own cancel only with its next heartbeat.
            workflow.start_activity(
                missions.CANCEL,
                pin.claim,
                task_queue=queue,
                start_to_close_timeout=CALL,
                retry_policy=AGAIN,
            )
            await _until(attending.done)
        return attending.result()

    def _finish(self, end: End) -> End:
        """Return the end of a run that succeeded. Raise what Temporal should show for any other."""
        self._note(replace(self._record, end=replace(end, output=None)))
        if end.error and end.error.unconfirmed:
            raise ApplicationError(describe_error(end.error), end, type="StopNotConfirmed")
        if end.state is State.SUCCEEDED:
            return end
        if end.state is State.CANCELED and _is_cancelled():
            raise asyncio.CancelledError
        why = describe_error(end.error) if end.error else f"{end.state} by {end.canceled_by}"
        raise ApplicationError(why, end, type="RunDidNotSucceed")

    def _too_late(self) -> NoReturn:
        self._give_up("TooLate", "too_late", "No robot was ready within its start_within_ms.")

    def _give_up(self, kind: str, code: str, message: str) -> NoReturn:
        """Fail a mission that never began."""
        self._note(replace(self._record, end=End(State.FAILED, error=ErrorInfo(code, message))))
        raise ApplicationError(message, type=kind, non_retryable=True) from None

    def _note(self, record: Record) -> None:
        self._record = record
        workflow.upsert_memo({missions.MEMO: record})


def _is_cancelled() -> bool:
    return workflow.cancellation_reason() is not None


async def _until(condition: Callable[[], bool]) -> None:
    """Wait for a condition. A cancel of the mission reaches no activity through this."""
    while not condition():
        with suppress(asyncio.CancelledError):
            await workflow.wait_condition(condition)
