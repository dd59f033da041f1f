"""Tries each fault at each step, with the real runtime, in virtual time."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from copy import copy
from typing import Any

import trio
from msgspec.structs import replace

from roboarc.assembly import open_runtime
from roboarc.contracts import workflow as nodes
from roboarc.contracts.events import Event, Prompt
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.payloads import NodeFinished, NodeStarted, payload_of
from roboarc.contracts.results import CapabilityResult, State
from roboarc.contracts.workflow import (
    AskNode,
    CapabilityNode,
    Node,
    Workflow,
    capability_nodes,
    walk,
)
from roboarc.errors import InvalidWorkflow
from roboarc.execution.run import Run
from roboarc.execution.runtime import Runtime
from roboarc.rehearsal.cautions import cautions
from roboarc.rehearsal.interrupting import Costs, urgent_job
from roboarc.rehearsal.report import (
    Cleanup,
    Fault,
    Injection,
    Interruption,
    Rehearsal,
    Trial,
    longest_stop,
    total_ms,
    total_wait_ms,
)
from roboarc.rehearsal.shortcuts import Cut, Shortcuts
from roboarc.rehearsal.staging import (
    FAILING,
    FIRST_READINGS,
    SENSES,
    TRIPPED,
    UNKNOWN,
    UNTRIPPED,
    Loop,
    affordable_laps,
    having_come_back,
    tests_a_sense,
    with_laps,
    with_staged_senses,
)
from roboarc.rehearsal.stand_ins import (
    ASSUMPTIONS,
    OF_CLEANUPS_THAT_WAIT,
    OF_INTERRUPTIONS,
    OF_RETRIES,
    StandIns,
    duration_ms,
    timed_steps,
)
from roboarc.rehearsal.steering import Route, RoutePlanner
from roboarc.rehearsal.waiting import longest_wait
from roboarc.robot.handlers import Context, Handler
from roboarc.robot.profile import Capability, NoSettings, Profile, Robot, Site
from roboarc.support.clock import run_virtual
from roboarc.workflow.checkpoints import checkpoints_in, places_in
from roboarc.workflow.resources import resources_below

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
    """Try each fault at each step, interrupt it there, and report how each trial ended.

    The workflow must be valid for the profile. Inputs that are not given are made up.
    """
    rehearser = _Rehearser(workflow, profile, inputs, cleanup_ms)
    trials, interruptions = run_virtual(lambda: rehearser.try_everything(progress))
    delays = longest_stop(workflow.workflow, cleanup_ms)
    keeps_something = resources_below(workflow.workflow, profile)
    waits = longest_wait(workflow, profile, inputs, cleanup_ms) if keeps_something else []
    assumptions = [*ASSUMPTIONS]
    if any(isinstance(node, nodes.RetryNode) for node in walk(workflow.workflow)):
        assumptions.append(OF_RETRIES)
    if interruptions:
        assumptions.append(OF_INTERRUPTIONS)
    ensures = (node for node in walk(workflow.workflow) if isinstance(node, nodes.EnsureNode))
    if any(any(checkpoints_in(ensure)) for ensure in ensures):
        assumptions.append(OF_CLEANUPS_THAT_WAIT)
    return Rehearsal(
        workflow_id=workflow.id,
        profile_id=profile.id,
        trials=trials,
        longest_stop_ms=total_ms(delays),
        longest_stop=delays,
        interruptions=interruptions,
        longest_wait_ms=total_wait_ms(waits),
        longest_wait=waits,
        warnings=cautions(workflow, profile, trials),
        assumptions=assumptions,
    )


class _Rehearser:
    def __init__(
        self, workflow: Workflow, profile: Profile, inputs: Mapping[str, Any], cleanup_ms: int
    ) -> None:
        root = with_laps(workflow.workflow, 1)
        self._workflow = replace(workflow, workflow=root, outputs={}, start_when=None)
        self._cleanup_ms = cleanup_ms
        self._steps = [node for node in walk(root) if isinstance(node, _Step)]
        calls = list(capability_nodes(root))
        self._manifests = {
            step.id: profile.capability(step.capability).manifest_for(step.args) for step in calls
        }
        stops = {step.id for step in calls if profile.capability(step.capability).stops}
        self._planner = RoutePlanner(self._workflow, self._manifests, stops, inputs)
        self._shortcuts = Shortcuts(workflow.workflow, profile)
        self._ensures = {n.cleanup.id: n.id for n in walk(root) if isinstance(n, nodes.EnsureNode)}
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
        self._can_be_taken_up = bool(places_in(root))
        self._can_make_way = any(checkpoints_in(root))
        self._laps = affordable_laps(root)
        wanted = {*resources_below(root, profile), *(workflow.holds or ())}
        self._job, self._job_capability = urgent_job(sorted(wanted))
        self._costs = Costs(workflow, profile)

    async def try_everything(self, progress: Progress) -> tuple[list[Trial], list[Interruption]]:
        trials, interruptions = [], []
        for done, step in enumerate(self._steps):
            progress(done, len(self._steps))
            if found := await self._try_faults(step):
                trials += found
                interruptions += await self._interrupt(step) if self._can_be_taken_up else []
        return trials, interruptions

    async def _cut(self, step: _Step, route: Route, *, interrupted: bool = False) -> Cut:
        """Return the tree for a step's trials. A run with no fault shows what they can skip."""
        if not (cut := self._shortcuts.cut(step, route, interrupted=interrupted)).untried:
            return cut
        stand_ins = self._stand_ins(step, route, Injection("urgent_job"))  # But none comes.
        async with self._open(stand_ins) as runtime:
            run = await self._play(runtime, stand_ins, step, cut)
        self._shortcuts.learn(cut, await _events_of(run) if run else [])
        return self._shortcuts.cut(step, route, interrupted=interrupted)

    # Faults

    async def _try_faults(self, step: _Step) -> list[Trial]:
        """Try each fault at a step. Try it for one attempt only too, if a retry is around it."""
        route, trials = self._planner.route_to(step), list[Trial]()
        cut = await self._cut(step, route)
        is_retried = any(isinstance(it, nodes.RetryNode) for it in self._planner.around(step))
        for injection in self._injections_at(step):
            if (trial := await self._try(step, cut, route, injection)) is None:
                break
            once = None
            if is_retried and injection.fault not in ("cancel", "unconfirmed_stop"):
                once = await self._try(step, cut, route, injection._replace(once=True))
            if once and (once.state, once.error) != (trial.state, trial.error):
                trials += [replace(trial, strikes="each_time"), replace(once, strikes="once")]
            else:
                trials.append(trial)
        return trials

    def _injections_at(self, step: _Step) -> list[Injection]:
        if isinstance(step, AskNode):
            answers = (Injection("answer", answer=choice) for choice in step.choices)
            own = [Injection("cancel"), *answers, Injection("no_answer")]
        else:
            own = [Injection(fault) for fault in CAPABILITY_FAULTS]
        guards = (it for it in self._planner.around(step) if isinstance(it, nodes.GuardNode))
        return own + [Injection("guard_trip", it.id) for it in guards if tests_a_sense(it)]

    async def _try(self, step: _Step, cut: Cut, route: Route, injection: Injection) -> Trial | None:
        """Run one trial. Return None if the run never got to the step."""
        assert injection.fault != "urgent_job"
        stand_ins = self._stand_ins(step, route, injection)
        async with self._open(stand_ins) as runtime:
            run = await self._play(runtime, stand_ins, step, cut)
            if run is None or stand_ins.injected_at is None:
                return None
            error = run.outcome.error if run.outcome else None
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

    async def _cleanups_of(self, run: Run, at_seq: int) -> list[Cleanup]:
        """Return the end of each cleanup that was due at the fault, or that failed after it."""
        cleanups, begun = [], set[str | None]()
        for event in await _events_of(run) if self._ensures and run.done else ():
            if event.type == NodeStarted.type and event.seq <= at_seq:
                begun.add(event.node_id)
            elif event.node_id in self._ensures and isinstance(
                end := payload_of(event), NodeFinished
            ):
                was_due = (ensure := self._ensures[event.node_id]) in begun
                begun.discard(ensure)
                if event.seq > at_seq and (was_due or end.state is not State.SUCCEEDED):
                    code = end.error.code if end.error else None
                    cleanups.append(Cleanup(event.node_id, end.state, code))
        return cleanups

    # Interruptions

    async def _interrupt(self, step: _Step) -> list[Interruption]:
        """Interrupt a step in its first lap, and in its second if that goes otherwise."""
        route = self._planner.route_to(step, self._laps)
        cut = await self._cut(step, route, interrupted=True)
        if (first := await self._interrupt_call(step, cut, route, 1)) is None:
            return []
        is_in_a_loop = any(isinstance(each, Loop) for each in self._planner.around(step))
        later = await self._interrupt_call(step, cut, route, 2) if is_in_a_loop else None
        return [first, replace(later, later_lap=True)] if later and later != first else [first]

    async def _interrupt_call(
        self, step: _Step, cut: Cut, route: Route, call: int
    ) -> Interruption | None:
        stand_ins = self._stand_ins(step, route, Injection("urgent_job", call=call))
        has_waited = True

        async def do_the_job(args: dict[str, Any], context: Context) -> CapabilityResult:
            nonlocal has_waited
            has_waited = stand_ins.run.done
            stand_ins.run.cancel()  # The rest of it would show nothing more.
            return CapabilityResult.success()

        async with self._open(stand_ins, do_the_job) as runtime:

            def interrupt() -> None:
                if self._can_make_way:
                    runtime.start(self._job, priority=1)
                else:
                    stand_ins.run.cancel()

            stand_ins.interrupt = interrupt
            run = await self._play(runtime, stand_ins, step, cut)
            if run is None or stand_ins.injected_at is None:
                return None
        events = await _events_of(run)
        return self._costs.of(step.id, cut, events, stand_ins.injected_after_seq, has_waited)

    # One run

    def _stand_ins(self, step: _Step, route: Route, injection: Injection) -> StandIns:
        return StandIns(self._manifests, self._timed, route, step.id, injection)

    def _open(
        self, stand_ins: StandIns, do_the_job: Handler | None = None
    ) -> AbstractAsyncContextManager[Runtime]:
        handlers: dict[Capability, Handler]
        handlers = dict.fromkeys(self._profile.capabilities, stand_ins.perform)
        if do_the_job:
            handlers[self._job_capability] = do_the_job

        def open_robot(site: Site) -> nullcontext[Robot]:
            stand_ins.site = site
            site.sense(**FIRST_READINGS)
            return nullcontext(Robot(handlers))

        profile = replace(self._profile, capabilities=list(handlers), open=open_robot)
        return open_runtime(profile, cleanup_ms=self._cleanup_ms)

    async def _play(
        self, runtime: Runtime, stand_ins: StandIns, step: _Step, cut: Cut
    ) -> Run | None:
        """Run a cut along its route, for as long as it takes. Return None if it cannot start."""

        def answer(prompt: Prompt) -> None:
            if choice := stand_ins.answer_to(prompt):
                runtime.answer(prompt.id, choice, "rehearsal")

        route = stand_ins.route
        tree = self._staged(cut.tree, self._planner.around(step), route, stand_ins.injection)
        try:
            run = runtime.start(replace(self._workflow, workflow=tree), route.inputs, priority=0)
        except InvalidWorkflow:  # No input both leads here and fits where it is bound.
            return None
        stand_ins.run = run
        runtime.on_prompt(answer)
        with trio.move_on_after(FOR_EVER_S):
            await run.result()
        return run

    @staticmethod
    def _staged(tree: Node, around: list[Node], route: Route, injection: Injection) -> Node:
        """Return the tree that a trial runs. `around` has the nodes around its step."""
        instead = dict.fromkeys(route.demands.unknown, UNKNOWN)
        if injection.guard:
            instead[injection.guard] = UNTRIPPED
        if route.laps > 1:  # No `until` may end a loop before the lap that is to be interrupted.
            for loop in (each for each in around if isinstance(each, Loop)):
                instead[loop.id] = TRIPPED if route.holding.get(loop.id) else FAILING
        tree = with_laps(tree, route.laps, {each.id for each in around if injection.once})
        tree = with_staged_senses(tree, route.holding, instead)
        return having_come_back(tree, returns) if (returns := route.demands.returns) else tree

    def _may_overrun(self, step: CapabilityNode) -> bool:
        """Return whether a step's stand-in could take longer than the step's own deadline."""
        manifest = self._manifests[step.id]
        deadline = step.timeout_ms or manifest.execution.timeout_ms
        args = with_defaults(manifest.inputs, step.args)
        return (
            bool(step.bind.keys() & {"duration_ms", "timeout_ms"}) or duration_ms(args) > deadline
        )


async def _events_of(run: Run) -> list[Event]:
    return [event async for event in run.stream()]
