"""Stand-ins for a robot's capabilities, which act as a test's script says."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import trio
from msgspec import Struct

from roboarc.contracts.results import CapabilityResult
from roboarc.contracts.text import did_you_mean
from roboarc.contracts.workflow import Workflow, capability_nodes
from roboarc.errors import RoboArcError
from roboarc.rehearsal.choosing import Chooser
from roboarc.rehearsal.stand_ins import STOP_MS, duration_ms
from roboarc.robot.capability import Capability
from roboarc.robot.context import Context


class Act(Struct, frozen=True):
    """What one call of a step does.

    It takes `takes_ms`, or else its `duration_ms` argument, or else 100 ms, and then gives
    `result`, or else succeeds. A success's missing outputs are made up. If it is cancelled and can
    be, it stops in `stop_ms`. Either time may be `math.inf`: it never ends, or it never stops.
    """

    result: CapabilityResult | None = None
    takes_ms: float | None = None
    stop_ms: float = STOP_MS


Line = Act | CapabilityResult
Lines = Mapping[str, Line | Sequence[Line]]


class Script:
    def __init__(self, lines: Lines, workflow: Workflow) -> None:
        """Raises `RoboArcError` for a name that would never be called."""
        steps = list(capability_nodes(workflow.workflow))
        names = [*(step.id for step in steps), *(step.capability.id for step in steps)]
        for name in lines.keys() - names:
            hint = did_you_mean(name, names)
            raise RoboArcError(f"the workflow has no step or capability {name!r}.{hint}")
        self.calls: list[tuple[str, dict[str, Any]]] = []
        self._lines = lines
        self._counts: Counter[str] = Counter()

    async def perform(
        self, capability: Capability, args: dict[str, Any], context: Context
    ) -> CapabilityResult:
        manifest = capability.manifest_for(args)
        self.calls.append((manifest.id, args))
        act = self._next_act(context.node_id if context.node_id in self._lines else manifest.id)
        takes_ms = duration_ms(args) if act.takes_ms is None else act.takes_ms
        end = trio.current_time() + takes_ms / 1000
        with context.move_on_cancel():
            await trio.sleep_until(end)
        if context.cancel_requested and manifest.execution.cancellable:
            await trio.sleep(act.stop_ms / 1000)
            return CapabilityResult.canceled()
        await trio.sleep_until(end)
        result = act.result or CapabilityResult.success()
        if result.status != "success":
            return result
        made_up = {
            name: Chooser({}, {}).make_up((name,), s) for name, s in manifest.outputs.items()
        }
        return CapabilityResult("success", made_up | result.output)

    def _next_act(self, name: str) -> Act:
        line = self._lines.get(name, Act())
        if isinstance(line, Sequence):
            number = self._counts[name]
            self._counts[name] += 1
            line = line[number] if number < len(line) else Act()
        return line if isinstance(line, Act) else Act(line)
