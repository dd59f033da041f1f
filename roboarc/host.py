"""One process hosts one robot. Every command is this host, with different parts switched on."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

import trio
from msgspec import Struct
from msgspec.structs import replace

from roboarc.arbiter import Arbiter
from roboarc.bridge.bridge import Bridge
from roboarc.bridge.manifests import CAPABILITIES
from roboarc.clock import is_virtual
from roboarc.errors import RoboArcError
from roboarc.event_log import EventLog
from roboarc.execution.frame import Rig
from roboarc.execution.runtime import DEFAULT_CLEANUP_MS, Runtime, RuntimeConfig
from roboarc.robot.plugins import load_profile, load_settings
from roboarc.robot.profile import Profile, Robot, Site
from roboarc.shelter import sheltered

if TYPE_CHECKING:
    from roboarc.behavior.engine import Engine
    from roboarc.behavior.options import EngineOptions


class Host(Struct, frozen=True, kw_only=True):
    runtime: Runtime
    log: EventLog
    arbiter: Arbiter
    robot: Robot
    engine: "Engine | None"  # If it ticks from the start, and not just for a workflow.


Part = Callable[[Host], AbstractAsyncContextManager[object]]


@asynccontextmanager
async def open_runtime(
    profile: Profile | str = "mock", *, settings: Any = None, cleanup_ms: int = DEFAULT_CLEANUP_MS
) -> AsyncIterator[Runtime]:
    """Open a robot, and run workflows on it. However the block is left, active runs are stopped."""
    chosen = load_profile(profile) if isinstance(profile, str) else profile
    config = RuntimeConfig(cleanup_ms=cleanup_ms)
    async with open_host(chosen, settings=settings, config=config) as host:
        yield host.runtime


def offered(profile: Profile) -> Profile:
    """The profile as workflows see it: with a body come the engine's capabilities."""
    added = [each for each in CAPABILITIES if not profile.find(each.manifest.ref)]
    if not (profile.has_body and added):
        return profile
    return replace(profile, capabilities=[*profile.capabilities, *added])


@asynccontextmanager
async def open_host(
    profile: Profile,
    *,
    settings: Any = None,
    config: RuntimeConfig | None = None,
    parts: Sequence[Part] = (),
    log: EventLog | None = None,
    engine: "EngineOptions | None" = None,
) -> AsyncIterator[Host]:
    """The layers close in the reverse of the order in which they open here."""
    profile, config, log = offered(profile), config or RuntimeConfig(), log or EventLog()
    settings = load_settings(profile, None) if settings is None else settings
    if is_virtual() and not profile.virtual_time:
        raise RoboArcError(
            f"profile {profile.id!r} needs a connection, so it cannot run in virtual time."
            " Use `roboarc run`, or `roboarc rehearse`, which connects to nothing."
        )
    arbiter = Arbiter(log, (name for each in profile.capabilities for name in each.all_resources))
    bridge = Bridge(log, arbiter, engine)
    site = Site(settings=settings, virtual_time=is_virtual(), notify=log.notify, say=bridge.say)

    async with AsyncExitStack() as layers:
        robot = await layers.enter_async_context(sheltered(profile.open(site)))
        handlers = {**bridge.handlers, **robot.handlers} if robot.body else robot.handlers
        if unhandled := [each for each in profile.capabilities if each not in handlers]:
            raise RoboArcError(f"profile {profile.id!r} has no handler for {unhandled}")
        rig = Rig(
            profile=profile,
            settings=settings,
            handlers=handlers,
            arbiter=arbiter,
            cleanup_ms=config.cleanup_ms,
            nursery=await layers.enter_async_context(sheltered(_tasks(config))),
        )
        runs = await layers.enter_async_context(sheltered(_tasks(config)))
        runtime = Runtime(rig, log, config, runs)
        if robot.body:
            bridge.connect(robot.body, runtime)
        host = Host(runtime=runtime, log=log, arbiter=arbiter, robot=robot, engine=bridge.engine)
        layers.push_async_callback(_stop_runs, runtime)  # Should a later layer fail to open.
        for part in parts:
            await layers.enter_async_context(sheltered(part(host)))
        await layers.enter_async_context(sheltered(bridge.ticking()))
        layers.push_async_callback(_stop_runs, runtime)
        yield host
        if bridge.engine:  # Only a clean exit gets here, and eases the robot to neutral.
            await _stop_runs(runtime)
            await bridge.engine.wind_down()


@asynccontextmanager
async def _tasks(config: RuntimeConfig) -> AsyncIterator[trio.Nursery]:
    """A nursery whose remaining tasks get one cleanup deadline at its end."""
    async with trio.open_nursery() as nursery:
        yield nursery
        nursery.cancel_scope.relative_deadline = config.cleanup_ms / 1000


async def _stop_runs(runtime: Runtime) -> None:
    with trio.CancelScope(shield=True):  # The cancel protocol has deadlines of its own.
        await runtime._shut_down(by="host shutdown")
