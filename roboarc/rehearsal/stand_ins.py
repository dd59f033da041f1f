"""A robot made from manifests alone, on which one chosen step goes wrong."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import trio

from roboarc.contracts import workflow as nodes
from roboarc.contracts.conditions import INSTANT_S
from roboarc.contracts.events import Prompt
from roboarc.contracts.manifest import Manifest, ValueSpec
from roboarc.contracts.results import CapabilityResult
from roboarc.contracts.workflow import Node, capability_nodes, children_of, walk
from roboarc.execution.run import Run
from roboarc.rehearsal.report import Injection
from roboarc.rehearsal.steering import Route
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
    "A guard trips as the step begins, after any for_ms has run out.",
    "A person answers at once, with the choice that is needed, or else not at all.",
    "No other run or behavior holds a resource, and nothing is quarantined at the start.",
]
OF_RETRIES = (
    "A fault strikes at each attempt of a retry, and a guard that has tripped stays so. Where it"
    " says `once`, the next attempt goes well, and the guard holds again, as after a charge."
)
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
        self.interrupt: Callable[[], object] = lambda: None
        self._manifests = manifests
        self._timed = timed
        self.route = route
        self._target = target
        self._fault = injection.fault
        self._calls_to_go = injection.call
        self.injection = injection

    async def perform(self, args: dict[str, Any], context: Context) -> CapabilityResult:
        """Act as the handler of any step."""
        node_id, end = context.node_id, trio.current_time() + duration_ms(args) / 1000
        if self._is_struck(node_id):
            await trio.sleep(INSTANT_S)  # All else that is due at this instant comes first.
            self._inject()
            if self._fault not in ("cancel", "guard_trip", "urgent_job"):
                return await self._go_wrong(context)
        elif node_id in self.route.failing:
            return CapabilityResult("failure", error=self.route.failing[node_id])
        elif node_id not in self._timed:
            return self._success(node_id)
        return await self._behave(end, context)

    def answer_to(self, prompt: Prompt) -> str | None:
        """Return the answer to a prompt, or None to leave it unanswered."""
        if self._is_struck(prompt.node_id):
            self._inject()
            if self._fault != "urgent_job":
                return self.injection.answer
        is_left_open = prompt.node_id in self.route.demands.unanswered
        if is_left_open or self.route.loses_a_race(prompt.node_id, in_cleanups=True):
            return None
        choices = ValueSpec("string", enum=[*prompt.choices])
        return str(self.route.chooser.make_up((prompt.node_id, "answer"), choices))

    def _is_struck(self, node_id: str) -> bool:
        return node_id == self._target and not (
            self.injection.once and self.injected_at is not None
        )

    def _inject(self) -> None:
        self._calls_to_go -= 1
        if self._calls_to_go == 0:  # A loop may come here again.
            self.injected_at, self.injected_after_seq = trio.current_time(), self.run.last_seq
        if self._fault in ("cancel", "unconfirmed_stop"):
            self.run.cancel()
        elif self._fault == "guard_trip":
            self.site.sense(tripped=True)
            self.site.sense(tripped=not self.injection.once)
        elif self._fault == "urgent_job" and self._calls_to_go == 0:
            self.interrupt()
        elif self._fault == "urgent_job" and self._calls_to_go < 0:
            self.site.sense(tripped=True)  # For a loop around the step that must end by `until`.

    async def _go_wrong(self, context: Context) -> CapabilityResult:
        if self._fault == "failure":
            return CapabilityResult.failure("rehearsed failure")
        if self._fault == "unconfirmed_stop":
            await trio.sleep_forever()
        with context.move_on_cancel():
            await trio.sleep_forever()
        return await _stop()

    async def _behave(self, end: float, context: Context) -> CapabilityResult:
        """Act as a healthy step: go on until `end`, and stop if it is cancelled and can be."""
        node_id = context.node_id
        lingers = self.route.loses_a_race(node_id, in_cleanups=False)
        with context.move_on_cancel():
            await trio.sleep_until(float("inf") if lingers else end)
        if context.cancel_requested:
            if self._manifests[node_id].execution.cancellable:
                return await _stop()
            await trio.sleep_until(end)
        return self._success(node_id)

    def _success(self, node_id: str) -> CapabilityResult:
        specs, make_up = self._manifests[node_id].outputs, self.route.chooser.make_up
        output = {name: make_up((node_id, name), spec) for name, spec in specs.items()}
        return CapabilityResult("success", output)


def duration_ms(args: Mapping[str, Any]) -> float:
    """Return how long a stand-in takes: its `duration_ms` argument, or else `STEP_MS`."""
    duration = args.get("duration_ms")
    return max(duration, 0) if isinstance(duration, int | float) else STEP_MS


def timed_steps(root: Node) -> set[str]:
    """Return the ids of the steps whose duration matters to some node above them."""
    timed = (child for node in walk(root) for child in _timed_children(node))
    return {step.id for child in timed for step in capability_nodes(child)}


def _timed_children(node: Node) -> Sequence[Node]:
    """Return the children that run beside others, or under a deadline of this node."""
    if isinstance(node, nodes.EnsureNode):
        return (node.cleanup,)
    if node.together or isinstance(node, nodes.TimeoutNode):
        return children_of(node)
    return ()


async def _stop() -> CapabilityResult:
    await trio.sleep(STOP_MS / 1000)
    return CapabilityResult.canceled()
