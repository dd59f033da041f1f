"""Plays a day in virtual time. Whatever befalls the mission, a person has it finished."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import cycle

import trio

import roboarc
from roboarc.contracts.api import Remaining
from roboarc.contracts.workflow import RetryNode, walk
from roboarc.errors import CannotResubmit
from roboarc.execution.submission import Submission
from tests.lives.drawing import RESTARTS
from tests.lives.hosts import Hosts, in_virtual_time
from tests.lives.record import Deed, Record
from tests.missions.drawing import BLOCKED, TIMEOUT_S
from tests.missions.robot import Robot

PERSON = "a person"
AFTERMATH_S = 3  # In which what has not been put right must stay as it is.
PATIENCE_S = 30 * TIMEOUT_S


@dataclass
class TakeUp:
    """A person's request for what remains of a run."""

    deed: Deed
    plan: Remaining
    decision: str | None


@dataclass
class DayRecord(Record):
    """Its `goals` are the robot's calls."""

    chain: list[str] = field(default_factory=list)  # The mission's runs.
    take_ups: list[TakeUp] = field(default_factory=list)
    result: roboarc.RunResult | None = None  # Of the last, unless the mission never got to its end.


def play(day, skips=()):
    """Play a day, and return its `DayRecord`. The mission starts with these laps given up."""
    return in_virtual_time(_play, day, skips)


def uninterrupted(day, skips):
    return play(replace(day, happenings=[], idle=None), skips)


async def _play(day, folder, skips):
    async with trio.open_nursery() as lasting:
        async with trio.open_nursery() as nursery:
            world = World(day, folder, nursery)
            lasting.start_soon(world.hosts.keep_one_up, lasting)
            await world.go_on(skips)
            nursery.cancel_scope.cancel()
        world.hosts.crash(down_s=None)
    await world.hosts.read_events()
    return world.record


class World:
    def __init__(self, day, folder, nursery):
        self.day, self.nursery = day, nursery
        self.record = DayRecord(day, epoch=roboarc.unix_time())
        self.robot = Robot(self.record, retries := set())
        self.hosts = Hosts(self.robot, folder, self.greet)
        self.mission = self.hosts.workflow("mission")
        retries.update(it.id for it in walk(self.mission.workflow) if isinstance(it, RetryNode))
        self.decisions = cycle(day.decisions)
        self.is_up = trio.Event()

    @property
    def runtime(self):
        return self.hosts.host.runtime

    def greet(self, host):
        host.runtime.on_prompt(lambda prompt: self.nursery.start_soon(self.answer, host, prompt))
        self.is_up.set()

    async def answer(self, host, prompt):
        await trio.sleep(0.75)
        if prompt in host.runtime.prompts():
            host.runtime.answer(prompt.id, "yes", PERSON)

    async def go_on(self, skips):
        await self.is_up.wait()
        asked = Submission(workflow=self.mission, inputs={}, started_by=PERSON, skips=skips)
        self.record.chain.append(self.hosts.host.runs.start(asked).run_id)
        for happening in self.day.happenings:
            await trio.sleep_until(happening.at)
            await self.is_up.wait()
            for _ in range(happening.turns):
                await trio.lowlevel.checkpoint()
            await self.happen(happening.kind, happening.what)
        await self.is_up.wait()
        await trio.sleep(AFTERMATH_S)
        self.robot.jams = self.robot.runs_away = False
        with trio.move_on_after(PATIENCE_S):
            while self.runtime.active_runs() or not self.record.result:
                await self.put_right()
                with trio.move_on_after(TIMEOUT_S / 3):
                    await self.runtime.idle()
                await trio.sleep(0.5)

    async def happen(self, kind, what):
        started = self.record.created.get(self.record.chain[-1])
        if kind == "crash" and started.time == trio.current_time():
            await trio.sleep(0.125)  # Or the start is lost, and there is no run to take up.
        runtime, deed = self.runtime, self.note(kind)
        match kind:
            case "job":
                name, priority, queue = what
                deed.kind, deed.accepted = "job" if queue else "job at once", False
                with suppress(roboarc.Stopped):
                    job = self.hosts.workflow(name)
                    run = runtime.start(job, priority=priority, queue=queue, started_by=PERSON)
                    deed.run_id, deed.accepted = run.run_id, True
            case "pause" | "cancel":
                deed.accepted = bool(runs := runtime.active_runs())
                if runs:
                    deed.run_id = (run := runs[what % len(runs)]).run_id
                    getattr(run, kind)(PERSON)
            case "pause all":
                self.hosts.host.runs.pause_all(PERSON)
            case "cancel all":
                self.hosts.host.runs.cancel_all(PERSON)
            case "stop":
                runtime.stop_all(PERSON)
            case "door":
                deed.accepted = self.robot.readings["door_closed"]
                self.robot.sense(door_closed=False)
            case "battery":
                self.robot.sense(battery=10)
            case "jam":
                self.robot.jams = True
            case "runaway":
                self.robot.runs_away = True
            case "put right":
                await self.put_right()
        if kind in RESTARTS:
            self.is_up = trio.Event()
            self.hosts.restart(kind, down_s=0.125)

    async def put_right(self):
        """Wait for stray motion to end, lift all that holds the robot, and take up what remains."""
        runtime = self.runtime
        self.robot.sense(battery=100, door_closed=True)
        if runtime.status().stopped or runtime.status().alarms:
            await trio.sleep_until(max((it.ends_at for it in self.record.goals), default=0))
            self.note("resume")
            for resource in runtime.resources().resources:
                runtime.release(resource.name, PERSON)
            runtime.resume(PERSON)
            await trio.sleep(0.125)  # In which a resume alone must move nothing.
        self.note("continue all")
        self.hosts.host.runs.continue_all(PERSON, None)
        result = (await self.hosts.host.history.snapshot(self.record.chain[-1])).result
        if result and _is_final(result):
            self.record.result = result
        elif result:
            with suppress(roboarc.Stopped):
                await self.take_up(result.run_id)

    async def take_up(self, run_id):
        """Ask for what remains, and decide on half done steps only if the host refuses to guess."""
        plan, deed, decision = await self.runtime.remaining(run_id), self.note("take up"), None
        try:
            run = await self.runtime.resubmit(run_id, remaining=True)
        except CannotResubmit:
            decision = wish if (wish := next(self.decisions)) in plan.choices else "redo"
            run = await self.runtime.resubmit(run_id, remaining=True, unfinished=decision)
        deed.run_id = run.run_id
        self.record.take_ups.append(TakeUp(deed, plan, decision))
        self.record.chain.append(run.run_id)

    def note(self, kind):
        self.record.deeds.append(deed := Deed.now(kind, self.record, self.runtime))
        return deed


def _is_final(result):
    """Return whether a run ended as its own steps decided."""
    if result.error is None:
        return result.state == "succeeded"
    return result.error.details.get("reason") == BLOCKED and not result.canceled_by
