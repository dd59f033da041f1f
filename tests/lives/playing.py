"""Plays a life in virtual time: what the people do, and what befalls the robot and its hosts."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import trio

import roboarc
from roboarc.contracts.behavior import Goto, HeadTarget, Play
from roboarc.contracts.status import WHOLE_ROBOT
from roboarc.support.clock import run_virtual
from tests.lives.drawing import RESTARTS
from tests.lives.hosts import Hosts
from tests.lives.record import NOT_YET, Deed, Look, Record
from tests.lives.robot import Robot
from tests.schedules.drawing import before_time_passes

IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # Each commit waits for a sync.
AFTERMATH_S = 1.5
PATIENCE_S = 30  # Far longer than all the deadlines of a life together.
PERSON = "a person"


def play(life):
    """Play a life in virtual time, and return its `Record`."""
    if not any(each.kind in RESTARTS for each in life.happenings):
        return run_virtual(_play, life, None, seed=life.seed)
    with tempfile.TemporaryDirectory(dir=IN_MEMORY) as folder:
        return run_virtual(_play, life, Path(folder), seed=life.seed)


async def _play(life, folder):
    _fail_if_it_hangs()
    async with trio.open_nursery() as lasting:
        async with trio.open_nursery() as nursery:
            world = World(life, folder, nursery)
            lasting.start_soon(world.hosts.keep_one_up, lasting)
            await world.go_on()
            nursery.cancel_scope.cancel()
        world.hosts.crash(down_s=None)
    await world.hosts.read_events()
    return world.record


def _fail_if_it_hangs():
    """Fail from Trio's own loop if too much time passes. No cancel scope ends a shielded hang."""

    async def keep_time_passing():
        while True:
            await trio.sleep(5 * PATIENCE_S)

    def check():
        assert trio.current_time() < 5 * PATIENCE_S, "a host hangs"

    trio.lowlevel.spawn_system_task(keep_time_passing)
    before_time_passes(check)


class World:
    """The robot, its hosts and the people. It acts out a life's happenings, and records them."""

    def __init__(self, life, folder, nursery):
        self.life, self.nursery = life, nursery
        self.record = Record(life, epoch=roboarc.unix_time())
        self.robot = Robot(self.record)
        self.hosts = Hosts(self.robot, folder, self.greet)
        self.opened = trio.Event()
        self.has_crashed = self.is_exiting = False
        self.last_status = None  # What a screen shows while there is no host.

    @property
    def runtime(self):
        return self.hosts.host and self.hosts.host.runtime

    async def go_on(self):
        await self.opened.wait()
        self.nursery.start_soon(self.robot.keep_sensing)
        before_time_passes(self.look)
        for happening in self.life.happenings:
            await trio.sleep_until(happening.at)
            for _ in range(happening.turns):
                await trio.lowlevel.checkpoint()
            self.happen(happening)
        await trio.sleep(AFTERMATH_S)
        deadline = trio.current_time() + PATIENCE_S
        while self.is_exiting or self.runtime.status().verdict == "requested":
            await trio.sleep(0.5)
            if trio.current_time() > deadline and not self.is_exiting:
                break
        self.look()

    def greet(self, host):
        self.opened.set()
        self.is_exiting = False
        host.runtime.on_prompt(lambda prompt: self.nursery.start_soon(self.answer, host, prompt))
        self.last_status = host.runtime.status()
        if self.has_crashed:
            self.has_crashed = False
            self.note_stop_all("recovery", at=self.robot.link.opened)
        if self.life.has_interlock and self.robot.switches["door_open"]:
            self.note_stop_all("interlock", at=self.robot.link.opened)

    def look(self):
        if self.runtime:
            robot, status = self.robot, self.runtime.status()
            self.last_status = status
            goals = [(each, robot.shows(each), each.vouched) for each in robot.moving()]
            body_moves = bool(robot.body and robot.body.moves)
            self.record.looks.append(
                Look(self.record.now(), status.stopped, status.verdict, goals, body_moves)
            )

    def happen(self, happening):
        kind, what = happening.kind, happening.what
        match kind:
            case "switch":
                self.switch(*what)
            case "push":
                self.robot.push(*what)
            case "sensor dies":
                self.robot.kill_sensor(what)
            case "link drops":
                self.robot.body.link_down_until = trio.current_time() + what
            case _ if kind in RESTARTS:
                self.restart(kind, down_s=what)
            case "profile stop":
                if self.runtime:
                    self.note_stop_all(kind)
                    self.robot.link.site.stop_all("the bumper was hit")
            case _:
                self.press(happening)

    def switch(self, name, value):
        if self.runtime and value and not self.robot.switches[name]:
            if name == "door_open":
                self.note_stop_all("interlock")
            elif name == "near":
                self.note("approach")
        self.robot.switch(name, value)

    def restart(self, kind, down_s):
        if not self.runtime:
            return
        self.note(kind)
        self.is_exiting = True
        if kind == "crash":
            self.has_crashed = True
            self.hosts.crash(down_s)
            return
        if kind == "sigterm":
            self.hosts.host.arbiter.latch("SIGTERM", "process")
        self.hosts.exit(down_s)

    # People

    def press(self, happening):
        """Send a person's request, chosen by what the screen shows now. It may arrive late."""
        status = self.runtime.status() if self.runtime else self.last_status
        kind, what = happening.kind, happening.what
        if kind in ("pause", "continue", "cancel", "release"):
            if not (choices := self.choices(kind, status)):
                return
            what = choices[what % len(choices)]
        request = kind, what, self.record.now(), status.ts
        if happening.late_s:
            self.nursery.start_soon(self.arrive_late, happening.late_s, request)
        else:
            self.arrive(*request)

    def choices(self, kind, status):
        if kind == "release":
            return [alarm.release for alarm in status.alarms if alarm.release]
        runs = [run for run in self.runtime.list_runs() if not run.done] if self.runtime else []
        paused = [run for run in runs if run.state in ("pausing", "paused")]
        return [run.run_id for run in (paused if kind == "continue" else runs)]

    async def arrive_late(self, late_s, request):
        await trio.sleep(late_s)
        self.arrive(*request)

    def arrive(self, kind, what, pressed, seen):
        if self.runtime:
            deed = self.note_stop_all(kind) if kind == "stop" else self.note(kind)
            deed.pressed, deed.accepted = pressed, False
            with suppress(roboarc.Stopped):
                deed.accepted = self.carry_out(deed, what, seen)

    def carry_out(self, deed, what, seen):
        """Make a person's request of the host. Return whether the host accepted it."""
        runtime = self.runtime
        match deed.kind:
            case "start" | "stop workflow":
                name, queue = what if deed.kind == "start" else (what, False)
                run = runtime.start(self.hosts.workflow(name), queue=queue, started_by=PERSON)
                deed.run_id = run.run_id
            case "stop":
                runtime.stop_all(PERSON)
            case "resume":
                runtime.resume(PERSON, seen=seen)
                self.vouch(lambda motion: motion.link and not motion.link.is_up)
            case "release":
                if not runtime.release(what, PERSON):
                    return False
                self.vouch(lambda motion: what == (motion.resource or WHOLE_ROBOT))
            case "play" | "goto":
                if self.hosts.host.engine is None:
                    return False
                self.nursery.start_soon(self.steer, self.hosts.host.engine, deed.kind)
            case _:
                deed.run_id = what
                return (run := runtime.get_run(what)) is not None and self.tell(run, deed, seen)
        return True

    def tell(self, run, deed, seen):
        if deed.kind == "pause":  # It counts too for a run that is paused, or is being cancelled.
            return run.pause(PERSON) or not run.done
        return run.cancel(PERSON) if deed.kind == "cancel" else run.continue_(PERSON, seen=seen)

    def vouch(self, for_which):
        """Note that a careless person has said that these motions are over, though they go on."""
        for motion in filter(for_which, self.robot.moving()):
            if motion.vouched is NOT_YET:
                motion.vouched = self.record.now()

    async def steer(self, engine, kind):
        goto = Goto(head=HeadTarget(yaw=15), duration=0.5)
        with suppress(roboarc.RoboArcError):  # Its host has closed.
            await engine.ask(goto if kind == "goto" else Play(name="shake", duration=2))

    async def answer(self, host, prompt):
        await trio.sleep(self.life.answers_s)
        if host is self.hosts.host and prompt in host.runtime.prompts():
            host.runtime.answer(prompt.id, "yes", PERSON)

    def note(self, kind, at=None):
        now, runs = at or self.record.now(), [r for r in self.runtime.list_runs() if not r.done]
        states = {run.run_id: run.state.value for run in runs}
        deed = Deed(kind, now, now, states, {run.run_id: run.last_seq for run in runs})
        self.record.deeds.append(deed)
        return deed

    def note_stop_all(self, kind, at=None):
        deed = self.note(kind, at)
        for motion in self.robot.moving():
            if motion.link is self.robot.link and motion.has_handle and motion.context.detached:
                motion.given_up_at.append(deed.arrived)
        return deed
