"""A robot made from manifests alone, on which one chosen step goes wrong."""

from collections.abc import Callable, Mapping
from typing import Any

import trio

from roboarc.contracts.events import Prompt
from roboarc.contracts.manifest import Manifest, ValueSpec
from roboarc.contracts.results import CapabilityResult
from roboarc.execution.run import Run
from roboarc.rehearsal.report import Injection
from roboarc.rehearsal.steering import TRIP, Route
from roboarc.robot.handlers import Context
from roboarc.robot.profile import Site

STEP_MS = 100
STOP_MS = 100

ASSUMPTIONS = [
    f"A step takes its duration_ms argument, or else {STEP_MS} ms, and succeeds.",
    f"A cancellable step stops in {STOP_MS} ms. Any other runs to its end.",
    "The fault strikes as the step begins. Each loop runs once, as if every lap went alike.",
    "Earlier steps fail, lose races and give outputs as is needed to reach the step.",
    "Each test of a sense passes or fails as is needed, and start_when and interlocks hold.",
    "A person answers at once, with the choice that is needed, or else not at all.",
    "No other run or behavior holds a resource, and nothing is quarantined at the start.",
]
OF_INTERRUPTIONS = "An interruption is tried in a loop's first lap, and in its second."
OF_CLEANUPS_THAT_WAIT = (
    "A run that has made way is at rest. If it is cancelled then, its cleanups wait their turn,"
    " and the time of a stop counts from that."
)


class StandIns:
    """Plays every capability, and the person who answers, for one trial.

    Only the steps in `timed` take time, so that a trial is quick. The caller sets `run`, `site`
    and `interrupt`, which brings the urgent job.
    """

    def __init__(
        self,
        manifests: Mapping[str, Manifest],
        timed: set[str],
        route: Route,
        target: str,
        injection: Injection,
    ) -> None:
        self.injected_at: float | None = None
        self.injected_after_seq = 0
        self.run: Run
        self.site: Site
        self.interrupt: Callable[[], object]
        self._manifests = manifests
        self._timed = timed
        self._route = route
        self._target = target
        self._fault, self._answer = injection.fault, injection.answer
        self._calls_to_go = injection.call

    async def perform(self, args: dict[str, Any], context: Context) -> CapabilityResult:
        """Act as the handler of any step."""
        node_id = context.node_id
        if node_id == self._target:
            self._inject()
            if self._fault not in ("cancel", "guard_trip", "urgent_job"):
                return await self._go_wrong(context)
        elif node_id in self._route.failing:
            return CapabilityResult("failure", error=self._route.failing[node_id])
        elif node_id not in self._timed:
            return self._success(node_id)
        return await self._behave(args, context)

    def answer_to(self, prompt: Prompt) -> str | None:
        """Return the answer to a prompt, or None to leave it unanswered."""
        if prompt.node_id == self._target:
            self._inject()
            if self._fault != "urgent_job":
                return self._answer
        if prompt.node_id in self._route.unanswered:
            return None
        choices = ValueSpec("string", enum=[*prompt.choices])
        return str(self._route.chooser.make_up((prompt.node_id, "answer"), choices))

    def _inject(self) -> None:
        self._calls_to_go -= 1
        if self._calls_to_go == 0:  # A loop may come here again.
            self.injected_at, self.injected_after_seq = trio.current_time(), self.run.last_seq
        if self._fault in ("cancel", "unconfirmed_stop"):
            self.run.cancel()
        elif self._fault == "guard_trip":
            self.site.sense(**TRIP)
        elif self._fault == "urgent_job" and self._calls_to_go == 0:
            self.interrupt()

    async def _go_wrong(self, context: Context) -> CapabilityResult:
        if self._fault == "failure":
            return CapabilityResult.failure("rehearsed failure")
        if self._fault == "unconfirmed_stop":
            await trio.sleep_forever()
        with context.move_on_cancel():
            await trio.sleep_forever()
        return await _stop()

    async def _behave(self, args: dict[str, Any], context: Context) -> CapabilityResult:
        """Act as a healthy step: take its time, and stop if it is cancelled and can be."""
        node_id = context.node_id
        end = trio.current_time() + duration_ms(args) / 1000
        with context.move_on_cancel():
            await trio.sleep_until(float("inf") if node_id in self._route.lingering else end)
        if context.cancel_requested:
            if self._manifests[node_id].execution.cancellable:
                return await _stop()
            await trio.sleep_until(end)
        return self._success(node_id)

    def _success(self, node_id: str) -> CapabilityResult:
        specs, make_up = self._manifests[node_id].outputs, self._route.chooser.make_up
        output = {name: make_up((node_id, name), spec) for name, spec in specs.items()}
        return CapabilityResult("success", output)


def duration_ms(args: Mapping[str, Any]) -> float:
    """Return how long a stand-in takes: its `duration_ms` argument, or else `STEP_MS`."""
    duration = args.get("duration_ms")
    return max(duration, 0) if isinstance(duration, int | float) else STEP_MS


async def _stop() -> CapabilityResult:
    await trio.sleep(STOP_MS / 1000)
    return CapabilityResult.canceled()
