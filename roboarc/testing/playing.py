"""Plays a workflow in virtual time, against scripted stand-ins, senses and answers."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from os import PathLike
from typing import Any

import trio
from msgspec import Struct
from msgspec.structs import replace

from roboarc.bridge.sense_wait import WAIT
from roboarc.clock import run_virtual
from roboarc.contracts.events import Event
from roboarc.contracts.prompts import Prompt
from roboarc.contracts.results import RunResult
from roboarc.contracts.senses import BodySense, HeldBodySense, Sense
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError
from roboarc.host import Host
from roboarc.opening import offered, open_host
from roboarc.reading import load_workflow
from roboarc.robot.plugins import load_profile, with_settings
from roboarc.robot.profile import Profile, Robot, Site
from roboarc.sensing.checks import checked_reading
from roboarc.shelter import ungrouped
from roboarc.testing.answers import Answers, answers_by_node
from roboarc.testing.script import Lines, Script

LONGEST_DAYS = 30

_Timeline = dict[float, dict[str, Any]]


class Played(Struct, frozen=True):
    """How a played run ended. `calls` has each capability that was called, with its arguments."""

    result: RunResult
    calls: list[tuple[str, dict[str, Any]]]
    events: list[Event]
    duration_ms: int


def play(
    workflow: Workflow | str | PathLike[str],
    profile: Profile | str | None = None,
    *,
    inputs: Mapping[str, Any] | None = None,
    settings: Any = None,
    steps: Lines | None = None,
    senses: Mapping[str, Any] | None = None,
    answers: Answers | None = None,
    cancel_at_ms: float | None = None,
) -> Played:
    """Runs a workflow, or its file, on the real runtime. The profile's robot is never opened.

    `steps` gives, by a step's id or else its capability's, a `CapabilityResult` or an `Act` for
    every call, or a list with one for each call in turn. Any other call succeeds.
    `senses` gives each sense a value, or a dict of values by the time in ms from which they hold.
    A sense is unknown while it has no value, or None.
    `answers` gives, by an `ask`'s id, its choice every time, or a list with one for each time.
    Nobody answers any other prompt, or one whose answer is None.

    Raises as `Runtime.start` does, and `RoboArcError` for a name that the workflow does not have,
    or a run that has not ended after 30 virtual days.
    """
    chosen = workflow if isinstance(workflow, Workflow) else load_workflow(workflow)
    profile = profile or chosen.profile_id or "mock"
    robot, settings = with_settings(
        load_profile(profile) if isinstance(profile, str) else profile, settings
    )
    script = Script(steps or {}, chosen)
    stand_in, timeline = _stand_in(offered(robot), script, senses or {})

    to_give = answers_by_node(answers or {}, chosen)

    async def perform() -> Played:
        async with open_host(stand_in, settings=settings) as host:
            host.runtime.on_prompt(partial(_answer, host, to_give))
            began, run = trio.current_time(), host.runtime.start(chosen, inputs)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_report, host, timeline, began)
                if cancel_at_ms is not None:
                    with trio.move_on_after(cancel_at_ms / 1000):
                        await run.result()
                    run.cancel("the test")
                with trio.move_on_after(LONGEST_DAYS * 86400):
                    await run.result()
                nursery.cancel_scope.cancel()
            if run.outcome is None:
                raise RoboArcError(f"the run had not ended after {LONGEST_DAYS} virtual days.")
            duration_ms = round((trio.current_time() - began) * 1000)
            return Played(run.outcome, script.calls, [e async for e in run.stream()], duration_ms)

    with ungrouped():
        return run_virtual(perform)


def _stand_in(
    profile: Profile, script: Script, senses: Mapping[str, Any]
) -> tuple[Profile, _Timeline]:
    """A profile with no body, whose readings never age; and those that come after the first."""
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


def _answer(host: Host, to_give: dict[str, Iterator[str | None]], prompt: Prompt) -> None:
    if choice := next(to_give.get(prompt.node_id, iter(())), None):
        host.runtime.answer(prompt.id, choice, "the test")


async def _report(host: Host, timeline: _Timeline, began: float) -> None:
    for at_ms, readings in sorted(timeline.items()):
        await trio.sleep_until(began + at_ms / 1000)
        host.senses.report(readings)
