"""Follows native work that has been started: waits for its end, and passes a cancel on to it."""

from typing import TYPE_CHECKING

import trio

from roboarc.contracts.results import CapabilityResult, Disposition
from roboarc.execution import faults
from roboarc.robot.context import Invocation
from roboarc.shelter import ungrouped
from roboarc.stop_signal import StopSignal

if TYPE_CHECKING:
    from roboarc.execution.invocation import StepInvocation


class LetGo(Exception):
    """The work is watched no longer, and gave no result."""


async def follow(step: "StepInvocation", work: Invocation, keep_watching: bool) -> CapabilityResult:
    must_stop = StopSignal()
    with step.cancel.listening(must_stop.fire):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_relay_cancel, step, work, must_stop)
            try:
                result = await _result(step, work, keep_watching)
            except BaseException as error:
                fault = error
                must_stop.fire("fault")  # Nobody is watching the work now, so try to end it.
            else:
                nursery.cancel_scope.cancel()
                return result
    raise fault


@trio.lowlevel.enable_ki_protection
async def _relay_cancel(step: "StepInvocation", work: Invocation, must_stop: StopSignal) -> None:
    await must_stop.wait()
    await pass_on_cancel(step, work)


async def pass_on_cancel(step: "StepInvocation", work: Invocation) -> None:
    """Ask the work to stop, and wait for its answer for one cleanup deadline at most."""
    step.cancel_failed = False
    with trio.move_on_after(step.cleanup_s):
        try:
            step.disposition = Disposition(await work.request_cancel())
            step.cancel_delivered = True
        except trio.Cancelled:
            raise
        except BaseException as error:  # The result may yet arrive, and would be the truth.
            step.cancel_failed = True
            message = f"the cancel request raised {type(error).__name__}: {faults.text_of(error)}"
            fields = {"traceback": faults.traceback_of(error)}
            step.report("log", {"level": "error", "message": message, "fields": fields})
            step.report_fault("the cancel request", error)


async def _result(
    step: "StepInvocation", work: Invocation, keep_watching: bool
) -> CapabilityResult:
    if keep_watching:
        if result := await _result_while_it_matters(step, work):
            return result
    else:
        # Work that appears only after the run gave up still gets the time to be cancelled.
        is_late = step.detach.reason is not None
        with trio.move_on_after(step.cleanup_s) if is_late else step.detach.move_on():
            return await work.result()
    with trio.move_on_after(step.cleanup_s):
        await work.detach()
    raise LetGo


async def _result_while_it_matters(
    step: "StepInvocation", work: Invocation
) -> CapabilityResult | None:
    """After a detach, a late result is worth waiting for only while it could lift a quarantine."""

    async def end_with_the_quarantine() -> None:
        await step.quarantine_lifted()
        watching.cancel_scope.cancel()

    with ungrouped():
        async with trio.open_nursery() as watching:
            watching.start_soon(end_with_the_quarantine)
            result = await work.result()
            watching.cancel_scope.cancel()
            return result
    return None
