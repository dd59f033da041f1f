"""Tries each fault at each capability, with the real runtime, in virtual time."""

from collections.abc import Mapping
from contextlib import nullcontext
from copy import copy
from typing import Any, get_args

import trio
from msgspec.structs import replace

from roboarc.clock import run_virtual
from roboarc.contracts import workflow as nodes
from roboarc.contracts.results import State
from roboarc.contracts.workflow import CapabilityNode, Workflow, capability_nodes, walk
from roboarc.errors import InvalidWorkflow
from roboarc.execution.run import Run
from roboarc.host import open_runtime
from roboarc.preflight.values import with_defaults
from roboarc.rehearsal.cautions import cautions
from roboarc.rehearsal.report import Cleanup, Fault, Rehearsal, Trial
from roboarc.rehearsal.shortcuts import Shortcuts, against_the_clock, one_lap
from roboarc.rehearsal.stand_ins import ASSUMPTIONS, StandIns, duration_ms
from roboarc.rehearsal.steering import Navigator, Route
from roboarc.rehearsal.stop_bound import longest_stop, total_ms
from roboarc.robot.profile import NoSettings, Profile, Robot


def rehearse(
    workflow: Workflow, profile: Profile, inputs: Mapping[str, Any], cleanup_ms: int
) -> Rehearsal:
    """The workflow must be valid for the profile. Inputs that are not given are chosen."""
    trials = run_virtual(_Rehearser(workflow, profile, inputs, cleanup_ms).try_everything)
    delays = longest_stop(workflow.workflow, cleanup_ms)
    return Rehearsal(
        workflow_id=workflow.id,
        profile_id=profile.id,
        trials=trials,
        longest_stop_ms=total_ms(delays),
        longest_stop=delays,
        warnings=cautions(workflow, profile, trials),
        assumptions=ASSUMPTIONS,
    )


class _Rehearser:
    def __init__(
        self, workflow: Workflow, profile: Profile, inputs: Mapping[str, Any], cleanup_ms: int
    ) -> None:
        self._workflow = replace(workflow, workflow=one_lap(workflow.workflow))
        self._cleanup_ms = cleanup_ms
        root = self._workflow.workflow
        self._steps = list(capability_nodes(root))
        self._manifests = {
            step.id: profile.capability(step.capability).manifest_for(step.args)
            for step in self._steps
        }
        self._navigator = Navigator(self._workflow, self._manifests, inputs)
        self._shortcuts = Shortcuts(root)
        self._cleanups = {n.cleanup.id for n in walk(root) if isinstance(n, nodes.EnsureNode)}
        self._timed = against_the_clock(root) | {s.id for s in self._steps if self._may_overrun(s)}
        capabilities = [copy(capability) for capability in profile.capabilities]
        for capability in capabilities:
            capability.check = None  # It would refuse the values that stand-ins make up.
        self._profile = replace(
            profile,
            capabilities=capabilities,
            settings=NoSettings,
            virtual_time=True,
            has_body=False,
        )

    async def try_everything(self) -> list[Trial]:
        trials = []
        for step in self._steps:
            route = self._navigator.route_to(step)
            workflow = replace(self._workflow, workflow=self._shortcuts.tree_for(step))
            for fault in get_args(Fault):
                if (trial := await self._try(workflow, step, fault, route)) is None:
                    break
                trials.append(trial)
            else:
                self._shortcuts.note_reached(step)
        return trials

    async def _try(
        self, workflow: Workflow, step: CapabilityNode, fault: Fault, route: Route
    ) -> Trial | None:
        """None if the run never got to the step."""
        stand_ins = StandIns(self._manifests, self._timed, route, step.id, fault)
        robot = Robot(dict.fromkeys(self._profile.capabilities, stand_ins.perform))
        profile = replace(self._profile, open=lambda _: nullcontext(robot))
        inputs = {name: route.values[f"inputs.{name}"] for name in self._workflow.inputs}
        async with open_runtime(profile, cleanup_ms=self._cleanup_ms) as runtime:
            try:
                run = runtime.start(workflow, inputs)
            except InvalidWorkflow:  # No input both leads here and fits where it is bound.
                return None
            stand_ins.run = run
            result = await run.result()
            if stand_ins.struck_at is None:
                return None
            took_ms = round((trio.current_time() - stand_ins.struck_at) * 1000)
            return Trial(
                node_id=step.id,
                fault=fault,
                state=result.state,
                error=result.error.code if result.error else None,
                stop_confirmed=not (result.error and result.error.unconfirmed),
                quarantined=[r.name for r in runtime.resources().resources if r.quarantine],
                cleanups=await self._cleanups_of(run, stand_ins.struck_after_seq),
                stop_ms=took_ms if fault in ("cancel", "unconfirmed_stop") else None,
            )

    async def _cleanups_of(self, run: Run, after_seq: int) -> list[Cleanup]:
        if not self._cleanups:
            return []
        return [
            Cleanup(e.node_id, State(e.data["state"]), e.data["error"] and e.data["error"]["code"])
            async for e in run.stream(after_seq)
            if e.type == "node.finished" and e.node_id in self._cleanups
        ]

    def _may_overrun(self, step: CapabilityNode) -> bool:
        manifest = self._manifests[step.id]
        deadline = step.timeout_ms or manifest.execution.timeout_ms
        args = with_defaults(manifest.inputs, step.args)
        return "duration_ms" in step.bind or duration_ms(args) > deadline
