"""Tries each fault at each step, with the real runtime, in virtual time."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from copy import copy
from typing import Any

import trio
from msgspec.structs import replace

from roboarc.assembly import open_runtime
from roboarc.contracts import workflow as nodes
from roboarc.contracts.events import Prompt
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.payloads import NodeFinished, payload_of
from roboarc.contracts.workflow import AskNode, CapabilityNode, Workflow, capability_nodes, walk
from roboarc.errors import InvalidWorkflow
from roboarc.execution.run import Run
from roboarc.rehearsal.cautions import cautions
from roboarc.rehearsal.report import (
    Cleanup,
    Fault,
    Injection,
    Rehearsal,
    Trial,
    longest_stop,
    total_ms,
)
from roboarc.rehearsal.shortcuts import Shortcuts, one_lap, timed_steps
from roboarc.rehearsal.stand_ins import ASSUMPTIONS, StandIns, duration_ms
from roboarc.rehearsal.steering import (
    FIRST_READINGS,
    SENSES,
    Route,
    RoutePlanner,
    tests_a_sense,
    with_staged_senses,
)
from roboarc.robot.profile import NoSettings, Profile, Robot, Site
from roboarc.support.clock import run_virtual

Progress = Callable[[int, int], None]  # Called with the steps done, and the steps in all.
_Step = CapabilityNode | AskNode

CAPABILITY_FAULTS: tuple[Fault, ...] = ("cancel", "failure", "timeout", "unconfirmed_stop")
FOR_EVER_S = 10 * 365 * 86_400


def rehearse(
    workflow: Workflow,
    profile: Profile,
    inputs: Mapping[str, Any],
    cleanup_ms: int,
    progress: Progress = lambda done, total: None,
) -> Rehearsal:
    """Try each fault at each step, and report how each trial ended.

    The workflow must be valid for the profile. Inputs that are not given are made up.
    """
    rehearser = _Rehearser(workflow, profile, inputs, cleanup_ms)
    trials = run_virtual(lambda: rehearser.try_everything(progress))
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
        self._workflow = replace(workflow, workflow=one_lap(workflow.workflow), outputs={})
        self._cleanup_ms = cleanup_ms
        root = self._workflow.workflow
        self._steps = [node for node in walk(root) if isinstance(node, _Step)]
        calls = list(capability_nodes(root))
        self._manifests = {
            step.id: profile.capability(step.capability).manifest_for(step.args) for step in calls
        }
        self._planner = RoutePlanner(self._workflow, self._manifests, inputs)
        self._shortcuts = Shortcuts(root)
        self._tests_senses = any(map(tests_a_sense, walk(root)))
        self._cleanups = {n.cleanup.id for n in walk(root) if isinstance(n, nodes.EnsureNode)}
        self._timed = timed_steps(root) | {s.id for s in calls if self._may_overrun(s)}
        capabilities = [copy(capability) for capability in profile.capabilities]
        for capability in capabilities:
            capability.check = None  # It would refuse the values that stand-ins make up.
        self._profile = replace(
            profile,
            capabilities=capabilities,
            settings=NoSettings,
            virtual_time=True,
            has_body=False,
            senses=SENSES,
            interlocks=(),
            rest_sensors={},
        )

    async def try_everything(self, progress: Progress) -> list[Trial]:
        trials = []
        for done, step in enumerate(self._steps):
            progress(done, len(self._steps))
            route = self._planner.route_to(step)
            workflow = replace(self._workflow, workflow=self._shortcuts.tree_for(step))
            for injection in self._injections_at(step):
                if (trial := await self._try(workflow, step, injection, route)) is None:
                    break
                trials.append(trial)
            else:
                self._shortcuts.note_reached(step)
        return trials

    def _injections_at(self, step: _Step) -> list[Injection]:
        if isinstance(step, AskNode):
            answers = (Injection("answer", answer=choice) for choice in step.choices)
            own = [Injection("cancel"), *answers, Injection("no_answer")]
        else:
            own = [Injection(fault) for fault in CAPABILITY_FAULTS]
        return own + [Injection("guard_trip", guard) for guard in self._planner.guards_around(step)]

    async def _try(
        self, workflow: Workflow, step: _Step, injection: Injection, route: Route
    ) -> Trial | None:
        """Run one trial. Return None if the run never got to the step."""
        stand_ins = StandIns(self._manifests, self._timed, route, step.id, injection)
        robot = Robot(dict.fromkeys(self._profile.capabilities, stand_ins.perform))
        if self._tests_senses:
            workflow = replace(
                workflow,
                workflow=with_staged_senses(workflow.workflow, route.holding, injection.guard),
            )

        def open_robot(site: Site) -> nullcontext[Robot]:
            stand_ins.site = site
            site.sense(**FIRST_READINGS)
            return nullcontext(robot)

        def answer(prompt: Prompt) -> None:
            if choice := stand_ins.answer_to(prompt):
                runtime.answer(prompt.id, choice, "rehearsal")

        profile = replace(self._profile, open=open_robot)
        async with open_runtime(profile, cleanup_ms=self._cleanup_ms) as runtime:
            try:
                run = runtime.start(workflow, route.inputs)
            except InvalidWorkflow:  # No input both leads here and fits where it is bound.
                return None
            stand_ins.run = run
            runtime.on_prompt(answer)
            with trio.move_on_after(FOR_EVER_S):
                await run.result()
            error = run.outcome.error if run.outcome else None
            if stand_ins.injected_at is None:
                return None
            took_ms = round((trio.current_time() - stand_ins.injected_at) * 1000)
            return Trial(
                node_id=step.id,
                fault=injection.fault,
                state=run.state,
                error=error.code if error else None,
                stop_confirmed=not (error and error.unconfirmed),
                quarantined=[r.name for r in runtime.resources().resources if r.quarantine],
                cleanups=await self._cleanups_of(run, stand_ins.injected_after_seq),
                stop_ms=took_ms if injection.fault in ("cancel", "unconfirmed_stop") else None,
                guard=injection.guard,
                answer=injection.answer,
            )

    async def _cleanups_of(self, run: Run, after_seq: int) -> list[Cleanup]:
        if not (self._cleanups and run.done):
            return []
        return [
            Cleanup(event.node_id, end.state, end.error.code if end.error else None)
            async for event in run.stream(after_seq)
            if event.node_id in self._cleanups
            and isinstance(end := payload_of(event), NodeFinished)
        ]

    def _may_overrun(self, step: CapabilityNode) -> bool:
        """Return whether a step's stand-in could take longer than the step's own deadline."""
        manifest = self._manifests[step.id]
        deadline = step.timeout_ms or manifest.execution.timeout_ms
        args = with_defaults(manifest.inputs, step.args)
        return (
            bool(step.bind.keys() & {"duration_ms", "timeout_ms"}) or duration_ms(args) > deadline
        )
