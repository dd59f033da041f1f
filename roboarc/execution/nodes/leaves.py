"""The nodes that have no children: capability, wait, ask and fail."""

import math
from typing import Any

import trio

from roboarc.contracts.events import Answered, Prompt
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.payloads import NodeAnswered, NodeContinued, NodePaused
from roboarc.contracts.reports import Issue
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.text import clip
from roboarc.contracts.workflow import AskNode, CapabilityNode, FailNode, WaitNode
from roboarc.execution.frame import (
    Frame,
    binding_failed,
)
from roboarc.execution.invocation import StepInvocation
from roboarc.execution.outcome import CANCELED, SUCCEEDED, Outcome, failed
from roboarc.support.stop_signal import StopSignal
from roboarc.workflow.values import check_arguments, own_fields


class Step:
    """One execution of a capability node. A pause can make that several invocations.

    Its arguments are bound, and checked once more, as it is made.
    """

    def __init__(self, node: CapabilityNode, frame: Frame) -> None:
        self._node = node
        self._frame = frame
        self._capability = frame.services.profile.capability(node.capability)
        self._manifest = self._capability.manifest_for(node.args)
        self._timeout_ms = node.timeout_ms or self._manifest.execution.timeout_ms
        self.args = with_defaults(self._manifest.inputs, node.args)
        self._issues = self._bind() if node.bind else []
        self._resources = () if self._issues else self._capability.resources(self.args)

    async def run(self) -> Outcome:
        """Invoke the capability, and again each time that a pause has stopped it."""
        node, frame, capability = self._node, self._frame, self._capability
        frame.announce(
            node,
            args=self.args,
            timeout_ms=self._timeout_ms,
            resources=self._resources,
            caveat=capability.caveat or None,
        )
        if self._issues:
            return binding_failed(self._issues)
        if not capability.stops and (refusal := frame.check_room_on_the_host(node)):
            return refusal
        if capability.stops and frame.ensure_deadline is not None:
            return await self._run_cleanup_stop(frame.ensure_deadline)
        if capability.resumable:
            with frame.services.arbiter.reserving(frame.journal.run_id, self._resources):
                return await self._invoke() or await self._go_on_after_the_pause()
        frame.checkpoints.note_lasting_work()
        return await self._invoke() or await self._go_on_after_the_pause()

    def _invocation(self) -> StepInvocation:
        node, frame, capability = self._node, self._frame, self._capability
        return StepInvocation(
            node, frame, capability, self._manifest, self._resources, self._timeout_ms
        )

    async def _invoke(self) -> Outcome | None:
        """Make one invocation. Return None if a pause stopped it, and it is to be made again."""
        frame, invocation = self._frame, self._invocation()
        with (
            frame.stop.listening(invocation.request_cancel),
            frame.pause.signal.listening(invocation.request_pause),
        ):
            outcome = await invocation.run(self.args)
        is_paused = invocation.only_paused and outcome.state is State.CANCELED
        return None if is_paused and not frame.stopping else outcome

    async def _go_on_after_the_pause(self) -> Outcome:
        node, frame = self._node, self._frame
        while True:
            frame.emit(node, NodePaused(State.PAUSED))
            await frame.sit_out_pause()
            if frame.stopping:
                return CANCELED
            frame.emit(node, NodeContinued(State.RUNNING))
            if outcome := await self._invoke():
                return outcome

    async def _run_cleanup_stop(self, deadline: StopSignal) -> Outcome:
        """Invoke a cleanup's stop capability. The halt that cuts its cleanup short spares it."""
        frame, invocation = self._frame, self._invocation()
        frame.started_stops.setdefault(self._node.id, []).append(self.args)

        def unless_halted(reason: str) -> None:
            if frame.halt.reason is None:
                invocation.request_cancel(reason)

        with frame.stop.listening(unless_halted), deadline.listening(invocation.request_cancel):
            return await invocation.run(self.args)

    def _bind(self) -> list[Issue]:
        """Set the arguments and the timeout from `bind`. Return what is wrong with them."""
        node, frame, manifest = self._node, self._frame, self._manifest
        if fields := own_fields(node, manifest):
            own, issues = frame.bind_own_fields(node, fields)
            if issues:
                return issues
            self._timeout_ms = own["timeout_ms"]
        bound, issues = frame.bind(node, (name for name in node.bind if name not in fields))
        self.args = with_defaults(manifest.inputs, node.args | bound)
        settings = frame.services.settings
        return issues or check_arguments(self._capability, manifest, self.args, settings, node.id)


async def run_wait(node: WaitNode, frame: Frame) -> Outcome:
    """Wait for the duration. It holds nothing, so a cancel ends it at once."""
    return SUCCEEDED if await sleep(node.duration_ms, frame) else CANCELED


async def sleep(duration_ms: int, frame: Frame) -> bool:
    """Sleep on the run's clock, which a pause stops. Return False if the frame's stop ended it."""
    woken = trio.Event()
    with (
        frame.pause.timer(duration_ms) as timer,
        frame.pause.idle(frame.stop),
        # Paced, or thousands of waits would wake ahead of the adapters that have a robot to stop.
        frame.stop.listening(lambda _: frame.services.pacer.call(woken.set)),
    ):
        await woken.wait()
    return timer.cancelled_caught or trio.current_time() >= timer.deadline


async def run_ask(node: AskNode, frame: Frame, bound: dict[str, Any] | None) -> Outcome:
    """Open a prompt, and wait for a person's answer.

    A paused run takes the answer, but acts on it only once it is continued.
    """
    journal, prompts = frame.journal, frame.services.prompts
    prompt_id = f"{journal.run_id}.{journal.last_seq + 1}"
    prompt = Prompt(prompt_id, journal.run_id, node.id, clip(node.text), node.choices)
    frame.announce(node, bound=bound, prompt_id=prompt.id, text=prompt.text, choices=prompt.choices)
    output: dict[str, Any] = {}
    answered, waiting = trio.Event(), trio.CancelScope()

    def take(answer: Answered) -> None:
        output.update(answer=answer.answer, answered_by=answer.answered_by)
        frame.emit(node, NodeAnswered(answer.prompt_id, answer.answer, answer.answered_by))
        answered.set()

    def withdraw(reason: str) -> None:
        prompts.close(prompt.id, "it was withdrawn", is_missed=reason != "run_cancel")
        frame.services.pacer.call(waiting.cancel)

    frame.checkpoints.note_lasting_work()
    prompts.open(prompt, take)
    with waiting, frame.pause.idle(frame.stop), frame.stop.listening(withdraw):
        with frame.pause.timer(node.timeout_ms or math.inf):
            await answered.wait()
        prompts.close(prompt.id, "its time ran out", is_missed=True)
        if output:
            await frame.pause.until_lifted()
    if output:
        return Outcome(State.SUCCEEDED, output)
    if frame.stopping:
        return CANCELED
    message = f"Nobody answered {node.id!r} within {node.timeout_ms} ms."
    error = ErrorInfo("no_answer", message, {"timeout_ms": node.timeout_ms})
    return Outcome(State.TIMED_OUT, error=error)


async def run_fail(node: FailNode) -> Outcome:
    """Fail, with a reason that the `errors` of a retry or a fallback can name."""
    message = node.message or f"Node {node.id!r} failed the workflow: {node.reason}."
    return failed("workflow_failed", message, reason=node.reason)
