"""A robot made from manifests alone, on which one chosen step goes wrong."""

from collections.abc import Mapping
from typing import Any

import trio

from roboarc.contracts.manifest import Manifest
from roboarc.contracts.results import CapabilityResult
from roboarc.execution.run import Run
from roboarc.rehearsal.report import Fault
from roboarc.rehearsal.steering import Route
from roboarc.robot.context import Context

STEP_MS = 100
STOP_MS = 100

ASSUMPTIONS = [
    f"A step takes its duration_ms argument, or else {STEP_MS} ms, and succeeds.",
    f"A cancellable step stops in {STOP_MS} ms. Any other runs to its end.",
    "The fault strikes as the step begins. Each loop runs once, as if every lap went alike.",
    "Earlier steps fail, lose races and give outputs as is needed to reach the step.",
    "No other run or behavior holds a resource, and nothing is quarantined at the start.",
]


class StandIns:
    def __init__(
        self,
        manifests: Mapping[str, Manifest],
        timed: set[str],
        route: Route,
        target: str,
        fault: Fault,
    ) -> None:
        """`timed` has the steps whose duration can matter. The others skip it, to be quick."""
        self.struck_at: float | None = None
        self.struck_after_seq = 0
        self.run: Run
        self._manifests = manifests
        self._timed = timed
        self._route = route
        self._target = target
        self._fault = fault

    async def perform(self, args: dict[str, Any], context: Context) -> CapabilityResult:
        node_id = context.node_id
        if node_id == self._target:
            self.struck_at, self.struck_after_seq = trio.current_time(), self.run.last_seq
            if self._fault in ("cancel", "unconfirmed_stop"):
                self.run.cancel()
            if self._fault != "cancel":
                return await self._go_wrong(context)
        elif node_id in self._route.failing:
            return CapabilityResult.failure("failed so that the rehearsal reaches a later step")
        elif node_id not in self._timed:
            return self._success(node_id)
        return await self._behave(args, context)

    async def _go_wrong(self, context: Context) -> CapabilityResult:
        if self._fault == "failure":
            return CapabilityResult.failure("rehearsed failure")
        if self._fault == "unconfirmed_stop":
            await trio.sleep_forever()
        with context.move_on_cancel():
            await trio.sleep_forever()
        return await _stop()

    async def _behave(self, args: dict[str, Any], context: Context) -> CapabilityResult:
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
        names, values = self._manifests[node_id].outputs, self._route.values
        return CapabilityResult("success", {name: values[f"{node_id}.{name}"] for name in names})


def duration_ms(args: Mapping[str, Any]) -> float:
    duration = args.get("duration_ms")
    return max(duration, 0) if isinstance(duration, int | float) else STEP_MS


async def _stop() -> CapabilityResult:
    await trio.sleep(STOP_MS / 1000)
    return CapabilityResult.canceled()
