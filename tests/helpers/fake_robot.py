"""A robot whose driver misbehaves to order, and which keeps its own record of what really moved."""

import math
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial

import trio

import roboarc
from roboarc import Capability, CapabilityResult, Disposition, Execution, Manifest

NEVER = math.inf
RESOURCES = ("arm", "base", "head")


@dataclass(frozen=True)
class Script:
    """How the driver behaves in one call. Times are seconds, and what takes NEVER hangs."""

    start_s: float = 0  # Until the goal has landed, no stop reaches it.
    start_raises: bool = False  # The goal is accepted all the same.
    work_s: float = 1
    ends_as: str = "success"  # Or failure, timeout, bad_output, garbage.
    result_lag_s: float = 0
    result_raises_after_s: float = NEVER
    cancel_s: float = 0
    cancel_answer: object = Disposition.ACCEPTED  # Or an exception, or nonsense.
    stop_s: float = 0.1  # From the cancel request to rest.
    fails_braking: bool = False
    detach_s: float = 0
    detach_raises: bool = False
    detach_confirms: bool = False  # If it sees the motion end.
    exception: type = ConnectionError  # What it raises, wherever it does.


@dataclass
class Motion:
    """What really became of one goal. It is under way from the handler's call until `ends_at`."""

    run_id: str
    node_id: str
    resource: str | None
    is_stop: bool
    script: Script
    began_at: float
    began_at_seq: int
    ends_at: float
    reaches: list  # The goals that had landed when this one was sent.
    landed: bool = False
    cut_short: bool = False
    rolling: bool = False  # A stop that failed: the part moves on until another one succeeds.
    overtaken: bool = False  # A stop that was still under way when someone else saw rest.
    calls: list = field(default_factory=list)  # Of (name, time).
    changed: trio.Event = field(default_factory=trio.Event)

    @property
    def may_be_moving(self):
        return self.rolling or (not self.is_stop and trio.current_time() < self.ends_at)

    async def ended(self):
        while trio.current_time() < self.ends_at:
            self.changed = trio.Event()
            with trio.move_on_at(self.ends_at):
                await self.changed.wait()

    def stop_by(self, moment):
        if moment < self.ends_at:
            self.ends_at, self.cut_short = moment, True
            self.changed.set()

    def called(self, name):
        """Return when `request_cancel` or `detach` was called, in seconds from the start."""
        return [round(at - self.began_at, 6) for call, at in self.calls if call == name]


class Goal:
    """The `Invocation` that the driver gives the runtime. It acts out its motion's script."""

    def __init__(self, motion, robot, context):
        self.motion, self.script, self.robot, self.context = motion, motion.script, robot, context

    async def result(self):
        motion = self.motion
        with trio.move_on_after(self.script.result_raises_after_s) as link:
            await motion.ended()
            await trio.sleep(self.script.result_lag_s)
        if link.cancelled_caught:
            raise self.script.exception("link lost")
        if motion.is_stop and self.script.ends_as in ("success", "bad_output"):
            if not motion.cut_short:
                self.robot.brake(motion.resource, motion.reaches)
        elif motion.is_stop:
            motion.rolling = not motion.overtaken
        if motion.cut_short and self.script.fails_braking:
            return CapabilityResult.failure("the brake dropped the load")
        if motion.cut_short:
            return CapabilityResult.canceled()
        return {
            "success": CapabilityResult.success(),
            "failure": CapabilityResult.failure("jammed"),
            "timeout": CapabilityResult.timeout("the driver gave up"),
            "bad_output": CapabilityResult.success(surprise=1),
            "garbage": "done, honestly",
        }[self.script.ends_as]

    async def request_cancel(self):
        self.motion.calls.append(("request_cancel", trio.current_time()))
        self.motion.stop_by(trio.current_time() + self.script.stop_s)
        await trio.sleep(self.script.cancel_s)
        if isinstance(self.script.cancel_answer, BaseException):
            raise self.script.cancel_answer
        return self.script.cancel_answer

    async def detach(self):
        self.motion.calls.append(("detach", trio.current_time()))
        if self.script.detach_confirms and not self.motion.is_stop:
            await self.motion.ended()
            self.context.confirm_stopped()
        await trio.sleep(self.script.detach_s)
        if self.script.detach_raises:
            raise self.script.exception("detach failed")


def profile_with(handlers, **options):
    """Return a simulated profile with these handlers. `options` replace its other fields."""
    usual = {"open": lambda site: nullcontext(roboarc.Robot(handlers)), "virtual_time": True}
    usual["simulated"] = True
    return roboarc.Profile(
        id="fake", title="Fake", adapter="fake", capabilities=list(handlers), **usual | options
    )


def capability(name, resources, stops=False):
    execution = Execution(timeout_ms=10_000, cancellable=True)
    manifest = Manifest(
        id=name, title=name, category="Test", execution=execution, resources=resources
    )
    return Capability(manifest, stops=stops, resumable=name == "move.base")


CAPABILITIES = [
    capability("think", []),
    *(capability(f"move.{name}", [name]) for name in RESOURCES),
    *(capability(f"stop.{name}", [name], stops=True) for name in RESOURCES),
]


class FakeRobot:
    """A robot that follows a `Script` for each node id given, and behaves well at other nodes.

    When a stop-all calls a stop capability, the node id is that capability's id.
    """

    def __init__(self, **scripts):
        self.scripts = scripts
        self.motions = []
        self.runtime = None
        self.profile = profile_with(self.handlers())

    def handlers(self, capabilities=CAPABILITIES):
        """Return a handler for each capability. An id is `VERB` or `VERB.RESOURCE`."""
        return {
            each: roboarc.from_invocation(partial(self._start, each.manifest.id))
            for each in capabilities
        }

    @asynccontextmanager
    async def open(self, **options):
        async with roboarc.open_runtime(self.profile, **options) as self.runtime:
            yield self.runtime

    def __getitem__(self, node_id):
        (motion,) = (motion for motion in self.motions if motion.node_id == node_id)
        return motion

    @property
    def started(self):
        """The node ids of the steps that runs have called, in order."""
        return [motion.node_id for motion in self.motions if motion.run_id != "stop-all"]

    @property
    def called_by_stop_alls(self):
        return sorted(motion.node_id for motion in self.motions if motion.run_id == "stop-all")

    def on(self, resource):
        return [motion for motion in self.motions if motion.resource == resource]

    def brake(self, resource, goals):
        """Bring a resource to rest. Only these `goals` end, since later ones were not reached."""
        for motion in self.on(resource):
            motion.rolling = False
        for motion in goals:
            if motion.is_stop:
                motion.overtaken = True
            else:
                motion.stop_by(trio.current_time())

    async def _start(self, capability_id, args, context):
        script, now = self.scripts.get(context.node_id, Script()), trio.current_time()
        verb, _, resource = capability_id.partition(".")
        run = self.runtime and self.runtime.get_run(context.run_id)  # None for a stop-all's call.
        motion = Motion(
            context.run_id,
            context.node_id,
            resource or None,
            is_stop=verb == "stop",
            script=script,
            began_at=now,
            began_at_seq=run.last_seq if run else 0,
            ends_at=now + script.start_s + script.work_s,
            reaches=[each for each in self.on(resource) if each.landed],
        )
        self.motions.append(motion)
        await trio.sleep(script.start_s)
        motion.landed = True
        if script.start_raises:
            raise script.exception("no reply to the goal")
        return Goal(motion, self, context)
