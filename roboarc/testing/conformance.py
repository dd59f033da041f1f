"""Cancels a profile's steps at many moments, and compares each result with the user's probe."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import trio
from msgspec import Struct

from roboarc.assembly import open_runtime
from roboarc.contracts.payloads import LogLine, payload_of
from roboarc.contracts.results import RunResult, State
from roboarc.contracts.workflow import Workflow, capability_nodes
from roboarc.errors import InvalidWorkflow, RoboArcError
from roboarc.execution.runtime import DEFAULT_CLEANUP_MS, Runtime
from roboarc.robot.profile import Profile
from roboarc.support.clock import run_virtual
from roboarc.workflow.files import parse_workflow

PROBE_EVERY_S = 0.01
FIRST_MOMENT_S = 0.001  # The earliest cancel, when the goal is probably still on its way.
PATIENCE_S = 10.0  # For a robot to come to rest, beyond what its whole step takes.

Kind = Literal[
    "false_canceled",  # The run said `canceled`, and the robot was moving, or began to.
    "false_end",  # The same, after any other result.
    "unconfirmed",  # The handler raised, or gave no result within `cleanup_ms`.
    "slow_stop",  # A stop took longer than `max_stop_ms`.
    "ignored_cancel",  # A step that was cancelled in its first half went on to succeed.
    "broken_output",  # The outputs do not fit the manifest.
    "failed",  # A step that was left to run did not succeed. The check ends there.
    "blind_probe",  # The probe never saw motion, so it could not see a false stop either.
]


class Finding(Struct, frozen=True):
    """One thing that was wrong. `cancel_after_ms` is None where the step was left to run."""

    kind: Kind
    step: str
    cancel_after_ms: int | None
    message: str


class Conformance(Struct, frozen=True):
    """What `check_profile` found. The profile has passed if `findings` is empty.

    `cancels` counts the cancels that came while their step was still running.
    """

    findings: list[Finding]
    cancels: int
    longest_stop_ms: int


def check_profile(
    profile: Profile | str,
    steps: Sequence[Mapping[str, Any]],
    is_moving: Callable[[], bool],
    *,
    settings: Any = None,
    moments: int = 10,
    max_stop_ms: int = 1000,
    watch_ms: int = 300,
    cleanup_ms: int = DEFAULT_CLEANUP_MS,
    virtual_time: bool = False,
) -> Conformance:
    """Open the robot, **move it**, and report each way in which a handler broke its promise.

    `steps` are nodes as in a file, such as `{"do": "arm.move", "args": {"to": "rack"}}`. They are
    run in order, round after round, so the last should leave the robot where the first begins.
    In each round every cancellable step is cancelled at one of `moments` moments, and then run to
    its end. `is_moving` must ask the robot itself, and not the adapter. It is asked for `watch_ms`
    after every end.

    Raises `InvalidWorkflow` for a step that does not suit the profile, before anything moves.
    """
    if not steps or moments < 1:
        raise RoboArcError("check_profile needs at least one step and one moment.")
    samples = [_workflow_of(step) for step in steps]

    async def check() -> Conformance:
        async with open_runtime(profile, settings=settings, cleanup_ms=cleanup_ms) as runtime:
            return await _Checker(runtime, is_moving, max_stop_ms, watch_ms).run(samples, moments)

    return run_virtual(check) if virtual_time else trio.run(check)


def _workflow_of(step: Mapping[str, Any]) -> Workflow:
    document = {"workflow_schema_version": 3, "id": "sample", "name": "Sample", "workflow": step}
    return parse_workflow(json.dumps(document))


class _CannotGoOn(Exception):
    """Ends the check after a finding, when more motion would be unsafe or would prove nothing."""


class _Checker:
    def __init__(
        self, runtime: Runtime, is_moving: Callable[[], bool], max_stop_ms: int, watch_ms: int
    ) -> None:
        self._runtime = runtime
        self._is_moving = is_moving
        self._max_stop_ms = max_stop_ms
        self._watch_s = watch_ms / 1000
        self._findings: list[Finding] = []
        self._stops_ms: list[int] = []
        self._saw_motion = False
        self._longest_step_s = 0.0

    async def run(self, samples: list[Workflow], moments: int) -> Conformance:
        for sample in samples:
            if not (report := self._runtime.validate(sample)).valid:
                raise InvalidWorkflow(report)
        try:
            durations = [await self._run_to_its_end(sample) for sample in samples]
            if not self._saw_motion:
                message = "is_moving() was never true, so it would not see a false stop either."
                self._findings.append(Finding("blind_probe", "", None, message))
                raise _CannotGoOn
            for number in range(moments):
                for sample, duration in zip(samples, durations, strict=True):
                    if self._is_cancellable(sample):
                        # Closer together at the start, where a stop can overtake its goal.
                        share = (number / max(moments - 0.5, 1)) ** 2
                        await self._cancel(sample, max(share * duration, FIRST_MOMENT_S), duration)
                    await self._run_to_its_end(sample)
        except _CannotGoOn:
            pass
        return Conformance(self._findings, len(self._stops_ms), max(self._stops_ms, default=0))

    def _is_cancellable(self, sample: Workflow) -> bool:
        steps = (
            self._runtime.profile.capability(step.capability)
            for step in capability_nodes(sample.workflow)
        )
        return all(each.manifest.execution.cancellable and not each.stops for each in steps)

    async def _run_to_its_end(self, sample: Workflow) -> float:
        """Run a step without a cancel, and return how many seconds it took."""
        began, run = trio.current_time(), self._runtime.start(sample)
        while not (run.done or self._saw_motion):
            await trio.sleep(PROBE_EVERY_S)
            self._saw_motion = self._is_moving()
        result = await run.result()
        took = trio.current_time() - began
        self._longest_step_s = max(self._longest_step_s, took)
        await self._judge(sample, None, result)
        if result.state is not State.SUCCEEDED:
            raise _CannotGoOn
        return took

    async def _cancel(self, sample: Workflow, after_s: float, whole_s: float) -> None:
        """Start a step that takes `whole_s`, cancel it after `after_s`, and judge its stop."""
        run = self._runtime.start(sample)
        await trio.sleep(after_s)
        asked, was_running = trio.current_time(), run.cancel("the conformance check")
        result = await run.result()
        stop_ms = round((trio.current_time() - asked) * 1000)
        if was_running:
            self._stops_ms.append(stop_ms)
        if stop_ms > self._max_stop_ms and not (result.error and result.error.unconfirmed):
            message = f"The stop took {stop_ms} ms, and the limit is {self._max_stop_ms} ms."
            self._note("slow_stop", sample, after_s, message)
        if result.state is State.SUCCEEDED and after_s < whole_s / 2 < stop_ms / 1000:
            payloads = [payload_of(event) async for event in run.stream()]
            logs = [each for each in payloads if isinstance(each, LogLine)]
            causes = [f": {log.message}" for log in logs if log.level == "error"]
            message = f"The step went on to its end, {stop_ms} ms later{''.join(causes[:1])}."
            self._note("ignored_cancel", sample, after_s, message)
        await self._judge(sample, after_s, result)

    async def _judge(self, sample: Workflow, after_s: float | None, result: RunResult) -> None:
        """Compare a run's result with what the probe sees after it, and note the findings."""
        error = result.error
        is_unconfirmed = bool(error and error.unconfirmed)
        moved_after_s = await self._first_motion()
        if error and error.unconfirmed:
            self._note("unconfirmed", sample, after_s, error.message)
        elif moved_after_s is not None:
            kind: Kind = "false_canceled" if result.state is State.CANCELED else "false_end"
            late = f"{moved_after_s * 1000:.0f} ms after"
            self._note(kind, sample, after_s, f"The robot was moving {late} `{result.state}`.")
        if error and error.code == "adapter_contract_violation":
            self._note("broken_output", sample, after_s, error.message)
        elif result.state is not State.SUCCEEDED and after_s is None and not is_unconfirmed:
            self._note("failed", sample, None, error.message if error else result.state)
        if moved_after_s is not None or is_unconfirmed:
            await self._wait_for_rest()

    async def _first_motion(self) -> float | None:
        """Watch the probe, and return the seconds until it showed motion, or None if it did not."""
        began = trio.current_time()
        while (elapsed := trio.current_time() - began) <= self._watch_s:
            if self._is_moving():
                return elapsed
            await trio.sleep(PROBE_EVERY_S)
        return None

    async def _wait_for_rest(self) -> None:
        """Wait until the robot is at rest and nothing is quarantined, or else end the check.

        The check never releases a quarantine. Only the adapter, or a person, may do that.
        """
        with trio.move_on_after(self._longest_step_s + PATIENCE_S):
            while True:
                if await self._first_motion() is None and not self._has_quarantine():
                    return
                await trio.sleep(PROBE_EVERY_S)
        raise _CannotGoOn

    def _has_quarantine(self) -> bool:
        return any(each.quarantine for each in self._runtime.resources().resources)

    def _note(self, kind: Kind, sample: Workflow, after_s: float | None, message: str) -> None:
        steps = capability_nodes(sample.workflow)
        name = ", ".join(f"{step.capability.id} {json.dumps(step.args)}" for step in steps)
        after_ms = None if after_s is None else round(after_s * 1000)
        self._findings.append(Finding(kind, name, after_ms, message))
