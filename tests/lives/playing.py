"""Plays a life in virtual time: what the people do, and what befalls the robot and its hosts."""

from contextlib import suppress
from dataclasses import replace

import trio

import roboarc
from roboarc.contracts.behavior import Goto, HeadTarget, Play
from roboarc.contracts.status import WHOLE_ROBOT
from tests.lives.drawing import ALL, RESTARTS
from tests.lives.hosts import Hosts, in_virtual_time
from tests.lives.record import NOT_YET, Deed, Look, Record
from tests.lives.robot import Robot
from tests.schedules.drawing import before_time_passes

AFTERMATH_S = 1.5
PATIENCE_S = 30  # Far longer than all the deadlines of a life together.
PERSON = "a person"


def play(life):
    """Play a life in virtual time, and return its `Record`."""
    return in_virtual_time(_play, life)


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
        self.is_exiting, self.has_crashed = True, kind == "crash"
        self.hosts.restart(kind, down_s)

    # People

    def press(self, happening):
        """Send a person's request, chosen by what the screen shows now. It may arrive late."""
        status = self.runtime.status() if self.runtime else self.last_status
        kind, what = happening.kind, happening.what
        if kind in ("pause", "continue", "cancel", "release") and what != ALL:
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
        if self.runtime and what == ALL:
            self.tell_all(kind, pressed, seen)
        elif self.runtime:
            deed = self.note_stop_all(kind) if kind == "stop" else self.note(kind)
            deed.pressed, deed.accepted = pressed, False
            with suppress(roboarc.Stopped):
                deed.accepted = self.carry_out(deed, what, seen)

    def carry_out(self, deed, what, seen):
        """Make a person's request of the host. Return whether the host accepted it."""
        runtime = self.runtime
        match deed.kind:
            case "start" | "stop workflow":
                name, queue, priority = what if deed.kind == "start" else (what, False, None)
                workflow = self.hosts.workflow(name)
                run = runtime.start(workflow, queue=queue, priority=priority, started_by=PERSON)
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

    def tell_all(self, kind, pressed, seen):
        """Make a request of all runs, and note it as a deed for each that it reached."""
        deed, runs = self.note(f"{kind} all"), self.hosts.host.runs
        with suppress(roboarc.Stopped):
            told = getattr(runs, f"{kind}_all")(PERSON, *[seen] * (kind == "continue"))
            for run, accepted in told:
                own = replace(deed, kind=kind, pressed=pressed, run_id=run.run_id)
                own.accepted = accepted or kind == "pause"
                self.record.deeds.append(own)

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
        self.record.deeds.append(deed := Deed.now(kind, self.record, self.runtime, at))
        return deed

    def note_stop_all(self, kind, at=None):
        deed = self.note(kind, at)
        for motion in self.robot.moving():
            if motion.link is self.robot.link and motion.has_handle and motion.context.detached:
                motion.given_up_at.append(deed.arrived)
        return deed
