"""Plays a workflow in virtual time, against scripted stand-ins, senses and answers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from itertools import repeat
from os import PathLike
from typing import Any

import trio
from msgspec import Struct
from msgspec.structs import replace

from roboarc.assembly import offered, open_host
from roboarc.bridge.sense_wait import WAIT
from roboarc.contracts.events import Event, Prompt
from roboarc.contracts.payloads import RunPaused
from roboarc.contracts.places import Unfinished
from roboarc.contracts.results import CapabilityResult, RunResult, State
from roboarc.contracts.senses import BodySense, HeldBodySense, Sense
from roboarc.contracts.text import did_you_mean
from roboarc.contracts.workflow import (
    AskNode,
    CapabilityNode,
    Node,
    Workflow,
    local,
    start_condition,
    walk,
)
from roboarc.errors import RoboArcError, Stopped
from roboarc.execution.run import Run
from roboarc.execution.runtime import Runtime, RuntimeConfig
from roboarc.host import Host
from roboarc.rehearsal.choosing import Chooser
from roboarc.rehearsal.stand_ins import STOP_MS, duration_ms
from roboarc.robot.handlers import Context
from roboarc.robot.plugins import load_profile, with_settings
from roboarc.robot.profile import Capability, Profile, Robot, Site
from roboarc.senses.intake import checked_reading
from roboarc.support.clock import run_virtual, settle
from roboarc.support.tasks import ungrouped
from roboarc.workflow.files import load_workflow

LONGEST_DAYS = 30


class Act(Struct, frozen=True):
    """What one call of a step does.

    The call takes `takes_ms`, or else its `duration_ms` argument, or else 100 ms. It then gives
    `result`, or else succeeds, and any missing outputs are made up. If it is cancelled and can be,
    it stops in `stop_ms`. Either time may be `math.inf`: it never ends, or it never stops.
    """

    result: CapabilityResult | None = None
    takes_ms: float | None = None
    stop_ms: float = STOP_MS


class Urgent(Struct, frozen=True):
    """Another workflow, or its file, that is started at `at_ms` with its own `priority`."""

    workflow: Workflow | str | PathLike[str]
    at_ms: float
    inputs: Mapping[str, Any] | None = None


Scripted = Act | CapabilityResult
Steps = Mapping[str, Scripted | Sequence[Scripted]]
Answers = Mapping[str, str | Sequence[str | None] | None]
_Timeline = dict[float, dict[str, Any]]


class Played(Struct, frozen=True):
    """How a played run ended. `calls` has each capability that was called, with its arguments.

    `urgent` and `taken_up` are the results of the urgent run, and of the one that did what
    remained. `calls` and `duration_ms` cover those runs too.
    """

    result: RunResult
    calls: list[tuple[str, dict[str, Any]]]
    events: list[Event]
    duration_ms: int
    urgent: RunResult | None = None
    taken_up: RunResult | None = None


def play(
    workflow: Workflow | str | PathLike[str],
    profile: Profile | str | None = None,
    *,
    inputs: Mapping[str, Any] | None = None,
    settings: Any = None,
    steps: Steps | None = None,
    senses: Mapping[str, Any] | None = None,
    answers: Answers | None = None,
    cancel_at_ms: float | None = None,
    urgent: Urgent | None = None,
    take_up: bool | Unfinished = False,
) -> Played:
    """Run a workflow, or its file, on the real runtime. The profile's robot is never opened.

    `steps` gives, by a step's id or else its capability's, a `CapabilityResult` or an `Act` for
    every call, or a list with one for each call in turn. Any other call succeeds.
    `senses` gives each sense a value, or a dict of values by the time in ms from which they hold.
    A sense is unknown while it has no value, or None.
    `answers` gives, by an `ask`'s id, its choice every time, or a list with one for each time.
    Nobody answers any other prompt, or one whose answer is None.
    With `take_up`, a run that does not succeed is followed by one that does what remains. "redo"
    and "skip" also say what to do about steps that may be half done.
    Nobody continues a paused run, so one that would be paused is cancelled.

    Raises as `Runtime.start` and `Runtime.resubmit` do, and `RoboArcError` for a name that the
    workflows do not have, or a run that has not ended after 30 virtual days.
    """
    if take_up not in (True, False, "redo", "skip"):
        raise RoboArcError(f'take_up is True, False, "redo" or "skip", not {take_up!r}.')
    given = [workflow, urgent.workflow] if urgent else [workflow]
    workflows = [each if isinstance(each, Workflow) else load_workflow(each) for each in given]
    chosen, nodes = workflows[0], [node for each in workflows for node in walk(each.workflow)]
    profile = profile or chosen.profile_id or "mock"
    robot, settings = with_settings(
        load_profile(profile) if isinstance(profile, str) else profile, settings
    )
    script = _Script(steps or {}, nodes)
    stand_in, timeline = _stand_in(offered(robot), script, senses or {})
    to_give = _answers_by_node(answers or {}, nodes)

    async def follow(runtime: Runtime, run: Run) -> Played:
        began, job, rest = trio.current_time(), None, None

        async def interrupt(urgent: Urgent) -> None:
            nonlocal job
            await trio.sleep(urgent.at_ms / 1000)
            job = await _end_of(runtime.start(workflows[1], urgent.inputs))

        async with trio.open_nursery() as nursery:
            if urgent:
                nursery.start_soon(interrupt, urgent)
            if (result := await _end_of(run)).state is not State.SUCCEEDED and take_up:
                await _resume(runtime, [began + at_ms / 1000 for at_ms in timeline])
                choice = take_up if isinstance(take_up, str) else None
                new = await runtime.resubmit(run.run_id, remaining=True, unfinished=choice)
                rest = await _end_of(new)
        took_ms = round((trio.current_time() - began) * 1000)
        return Played(result, script.calls, [e async for e in run.stream()], took_ms, job, rest)

    async def perform() -> Played:
        config, played = RuntimeConfig(can_continue=False), None
        async with open_host(stand_in, settings=settings, config=config) as host:
            host.runtime.on_prompt(partial(_answer, host, to_give))
            run = host.runtime.start(chosen, inputs)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_report_senses, host, timeline, trio.current_time())
                if cancel_at_ms is not None:
                    nursery.start_soon(_cancel_after, run, cancel_at_ms)
                with trio.move_on_after(LONGEST_DAYS * 86400):
                    played = await follow(host.runtime, run)
                nursery.cancel_scope.cancel()
            if played is None:
                raise RoboArcError(_why_not_ended(host, run, inputs, urgent))
            return played

    with ungrouped():
        return run_virtual(perform)


class _Script:
    """Plays each capability as `steps` says. Raises `RoboArcError` for an unknown name there."""

    def __init__(self, steps: Steps, nodes: list[Node]) -> None:
        calls = [node for node in nodes if isinstance(node, CapabilityNode)]
        names = [*(node.id for node in calls), *(node.capability.id for node in calls)]
        for name in steps.keys() - names:
            hint = did_you_mean(name, names)
            raise RoboArcError(f"the workflow has no step or capability {name!r}.{hint}")
        self.calls: list[tuple[str, dict[str, Any]]] = []
        self._steps = steps
        self._counts: Counter[str] = Counter()

    async def perform(
        self, capability: Capability, args: dict[str, Any], context: Context
    ) -> CapabilityResult:
        manifest = capability.manifest_for(args)
        self.calls.append((manifest.id, args))
        act = self._next_act(context.node_id if context.node_id in self._steps else manifest.id)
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
        scripted = self._steps.get(name, Act())
        if isinstance(scripted, Sequence):
            number = self._counts[name]
            self._counts[name] += 1
            scripted = scripted[number] if number < len(scripted) else Act()
        return scripted if isinstance(scripted, Act) else Act(scripted)


def _stand_in(
    profile: Profile, script: _Script, senses: Mapping[str, Any]
) -> tuple[Profile, _Timeline]:
    """Return a profile that plays the script, and the readings to report after the start.

    The profile has no body, and its readings never age.
    """
    ageless = {
        name: (HeldBodySense if isinstance(sense, BodySense) else Sense)(sense.spec, None)
        for name, sense in profile.all_senses.items()
    }
    first: dict[str, Any] = {"self_moving": False} if profile.has_body else {}  # A body knows this.
    timeline: _Timeline = {0: first}
    for name, given in senses.items():
        for at_ms, value in given.items() if isinstance(given, Mapping) else [(0, given)]:
            timeline.setdefault(at_ms, {})[name] = checked_reading(name, value, ageless)
    del timeline[0]

    def open_robot(site: Site) -> nullcontext[Robot]:
        site.sense(**first)
        scripted = (each for each in profile.capabilities if each.manifest.ref != WAIT)
        return nullcontext(Robot({each: partial(script.perform, each) for each in scripted}))

    stand_in = replace(
        profile, open=open_robot, virtual_time=True, has_body=False, senses=ageless, rest_sensors={}
    )
    return stand_in, timeline


def _answers_by_node(given: Answers, nodes: list[Node]) -> dict[str, Iterator[str | None]]:
    """Return each `ask`'s answers in turn. Raises `RoboArcError` for an unknown name or choice."""
    asks = [node for node in nodes if isinstance(node, AskNode)]
    by_node = {}
    for name, answers in given.items():
        named = [ask for ask in asks if name in (ask.id, local(ask.id))]
        if not named:
            hint = did_you_mean(name, (ask.id for ask in asks))
            raise RoboArcError(f"the workflow has no ask {name!r}.{hint}")
        in_turn: Iterator[str | None]
        if isinstance(answers, str) or not isinstance(answers, Sequence):
            listed, in_turn = [answers], repeat(answers)
        else:
            listed, in_turn = list(answers), iter(answers)
        for ask in named:
            for answer in set(listed) - {None, *ask.choices}:
                raise RoboArcError(f"{answer!r} is not a choice of {ask.id!r}: {ask.choices}")
            by_node[ask.id] = in_turn
    return by_node


def _answer(host: Host, to_give: dict[str, Iterator[str | None]], prompt: Prompt) -> None:
    if choice := next(to_give.get(prompt.node_id, iter(())), None):
        host.runtime.answer(prompt.id, choice, "the test")


async def _end_of(run: Run) -> RunResult:
    """Wait for a run's result. Cancel it if it is paused, as by another run's unconfirmed stop."""
    async for event in run.stream():
        if event.type == RunPaused.type:
            run.cancel("the test, in which nobody continues a paused run")
    return await run.result()


async def _cancel_after(run: Run, ms: float) -> None:
    await trio.sleep(ms / 1000)
    run.cancel("the test")


async def _resume(runtime: Runtime, readings_at: list[float]) -> None:
    """Lift a stop-all at the first reading that allows it. Raises `Stopped` if none does."""
    await runtime.stop_verdict()
    for time in sorted(readings_at):
        with suppress(Stopped):
            return runtime.resume("the test")
        await trio.sleep_until(time)
        await settle()
    return runtime.resume("the test")


def _why_not_ended(
    host: Host, first: Run, inputs: Mapping[str, Any] | None, urgent: Urgent | None
) -> str:
    message = f"the run had not ended after {LONGEST_DAYS} virtual days."
    for run in host.runs.waiting():
        given = urgent.inputs if urgent and run.workflow.id != first.workflow.id else inputs
        if (wanted := start_condition(run.workflow, given or {})) and (
            breach := host.senses.breach(wanted)
        ):
            message += f" The start_when of {run.workflow.id!r} does not hold: {breach.message}."
    return message


async def _report_senses(host: Host, timeline: _Timeline, began: float) -> None:
    for at_ms, readings in sorted(timeline.items()):
        await trio.sleep_until(began + at_ms / 1000)
        host.senses.report(readings)
