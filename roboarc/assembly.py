"""Puts a host together. Every command is this host, with different parts switched on."""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import trio
from msgspec.structs import replace

from roboarc.arbiter import Arbiter
from roboarc.bridge.bridge import Bridge, say
from roboarc.bridge.manifests import CAPABILITIES
from roboarc.bridge.sense_wait import WAIT, wait_capability
from roboarc.contracts.text import clip, printable
from roboarc.engine.speech import Speaker
from roboarc.errors import RoboArcError
from roboarc.event_log import EventLog
from roboarc.execution.journal import Journals
from roboarc.execution.manager import RunManager
from roboarc.execution.pacer import Pacer
from roboarc.execution.resubmitting import Resubmitter
from roboarc.execution.runtime import DEFAULT_CLEANUP_MS, Runtime, RuntimeConfig
from roboarc.execution.services import RunServices
from roboarc.execution.status import StatusKeeper
from roboarc.execution.stop_all import StopAll
from roboarc.host import Host, Part
from roboarc.robot.plugins import load_profile, require_virtual_time, with_settings
from roboarc.robot.profile import Profile, Robot, Site
from roboarc.senses.board import SenseBoard
from roboarc.senses.interlocks import Interlocks
from roboarc.senses.monitor import sensing
from roboarc.store.history import History
from roboarc.store.options import StoreOptions, robot_of
from roboarc.support.clock import is_virtual
from roboarc.support.tasks import from_any_thread, sheltered

if TYPE_CHECKING:
    from roboarc.engine.options import EngineOptions
    from roboarc.export.alerts import Alerts
    from roboarc.store.recovery import Queue
    from roboarc.store.store import Store

ROBOT_CLOSE_S = 5.0


@asynccontextmanager
async def open_runtime(
    profile: Profile | str = "mock",
    *,
    settings: Any = None,
    cleanup_ms: int = DEFAULT_CLEANUP_MS,
    store: str | PathLike[str] | None = None,
) -> AsyncIterator[Runtime]:
    """Open a robot, and run workflows on it. However the block is left, active runs are stopped.

    `settings` is the profile's own type, or a dict with what a `--profile-config` file would hold.
    `store` is a file that keeps the history, quarantines and the latch; a real robot has one by
    default. Raises `RoboArcError` if another host has it, or it cannot be used.
    """
    chosen = load_profile(profile) if isinstance(profile, str) else profile
    config = RuntimeConfig(cleanup_ms=cleanup_ms)
    options = StoreOptions(path=None if store is None else Path(store))
    async with open_host(chosen, settings=settings, config=config, store=options) as host:
        yield host.runtime


def offered(profile: Profile) -> Profile:
    """Return the profile as workflows see it, with the capabilities that a body and senses add."""
    added = [
        each for each in CAPABILITIES if profile.has_body and not profile.find(each.manifest.ref)
    ]
    if profile.all_senses and not profile.find(WAIT):
        added.append(wait_capability(profile.all_senses))
    return replace(profile, capabilities=[*profile.capabilities, *added]) if added else profile


@asynccontextmanager
async def open_host(
    profile: Profile,
    *,
    settings: Any = None,
    config: RuntimeConfig | None = None,
    parts: Sequence[Part] = (),
    log: EventLog | None = None,
    engine: "EngineOptions | None" = None,
    store: StoreOptions | None = None,
) -> AsyncIterator[Host]:
    """Open a host, layer by layer. The layers close in the reverse order.

    Each is sheltered from an outer cancellation, which would otherwise end the robot's tasks just
    when a stop needs them.
    """
    profile, settings = with_settings(profile, settings)
    warn = log.notify if log else _log_warning  # Nobody reads the notices of a log that is ours.
    profile, config, log = offered(profile), config or RuntimeConfig(), log or EventLog()
    if is_virtual():
        require_virtual_time(profile)
    arbiter = Arbiter(log, (name for each in profile.capabilities for name in each.all_resources))
    speaker = Speaker(log, voice=engine is not None and engine.voice)
    senses = SenseBoard(profile.all_senses)
    senses.rest_sensors = frozenset(profile.rest_sensors.values())
    interlocks = Interlocks(profile.interlocks, senses, arbiter)
    site = Site(
        settings=settings,
        virtual_time=is_virtual(),
        notify=log.notify,
        say=partial(say, speaker),
        sense=from_any_thread(lambda **readings: senses.report_for_profile(readings)),
        stop_all=from_any_thread(
            lambda reason: arbiter.latch(f"profile {profile.id!r}", "interlock", clip(str(reason)))
        ),
    )

    async with AsyncExitStack() as layers:
        # The last alerts are sent once all else has closed, so a dead receiver holds up nothing.
        alerts = await layers.enter_async_context(_alerts_for(profile, warn))
        # The store comes before the robot, so that a second host is refused before it touches that.
        # It hands the arbiter what the last host left in force, and then follows the log.
        opened = await layers.enter_async_context(
            _store_for(profile, settings, store or StoreOptions(), log, arbiter)
        )
        if alerts and arbiter.stopped:  # A stop-all that the store restored must not wait.
            arbiter.latched.before_resume.append(alerts.check_resume)
        elif alerts:
            await alerts.check_urls()
        robot = await layers.enter_async_context(_open_robot(profile, site, config))
        await layers.enter_async_context(sheltered(sensing(senses, interlocks, log)))
        bridge = Bridge(robot.body, senses, log, arbiter, speaker, engine)
        handlers = {**bridge.handlers_for(profile), **robot.handlers}
        if unhandled := [each for each in profile.capabilities if each not in handlers]:
            raise RoboArcError(f"profile {profile.id!r} has no handler for {unhandled}")

        handler_tasks = await layers.enter_async_context(sheltered(_tasks(config)))
        services = RunServices(
            profile=profile,
            settings=settings,
            handlers=handlers,
            robot_capabilities={
                each for each in profile.capabilities if each in robot.handlers and each.may_move
            },
            arbiter=arbiter,
            senses=senses,
            log=log,
            pacer=Pacer(handler_tasks),
            store=opened.recorder if opened else None,  # Each step is written before it moves.
            cleanup_ms=config.cleanup_ms,
            nursery=handler_tasks,
        )
        run_tasks = await layers.enter_async_context(sheltered(_tasks(config)))
        journals = Journals(log)
        channels = robot.body.limits.channels if robot.body else ()
        stop_all = StopAll(services, run_tasks, channels)
        status = StatusKeeper(services, stop_all, interlocks, channels)
        runs = RunManager(
            services, journals, stop_all, run_tasks, config.keep_runs, config.can_continue
        )
        _wire_stops(services, runs, stop_all, status)
        await layers.enter_async_context(sheltered(status.publishing()))

        # The history numbers each run, and has the store record it.
        history = History(runs, journals, opened, profile.id)
        if opened:  # Only now, since it reads whole runs, and a stop-all must not wait for that.
            queue = await opened.take_over_runs(profile, settings, with_queue=config.can_continue)
            _restore_queue(queue, runs, history, log)
        runs.on_start.append(history.add)

        resubmitter = Resubmitter(services, runs, history)
        host = Host(
            runtime=Runtime(services, runs, status, resubmitter),
            runs=runs,
            resubmitter=resubmitter,
            status=status,
            prompts=services.prompts,
            log=log,
            journals=journals,
            history=history,
            store=opened,
            arbiter=arbiter,
            senses=senses,
            interlocks=interlocks,
            robot=robot,
            untold=services.untold,
            engine=bridge.engine if engine else None,
        )
        watcher = alerts.watcher(host, is_served=config.can_continue) if alerts else None
        if watcher:  # Outside the stops below, so that their verdict is told too.
            await layers.enter_async_context(sheltered(watcher.watching()))
        # The runs are stopped twice: before the parts close, and again after. A part takes a
        # stop-all until it has closed, and a part may also fail to open.
        stop_runs = partial(_stop_runs, runs, stop_all, status)
        layers.push_async_callback(stop_runs, for_good=True)
        for part in parts:
            await layers.enter_async_context(sheltered(part(host)))
        await layers.enter_async_context(sheltered(bridge.ticking(runs, profile)))
        layers.push_async_callback(stop_runs)
        if alerts and watcher:
            await alerts.check_urls()  # If it was put off above, the latch has held meanwhile.
            status.note_change()
            watcher.note_opening()
        try:
            yield host
        finally:
            if watcher:
                watcher.note_exit()
        if host.engine:  # Only a clean exit gets here, and eases the robot to neutral.
            await stop_runs()
            await host.engine.wind_down()


def _wire_stops(
    services: RunServices, runs: RunManager, stop_all: StopAll, status: StatusKeeper
) -> None:
    """Have the arbiter call those who act on a stop. They are called on the spot, in no task."""
    arbiter = services.arbiter
    arbiter.latched.on_stop.append(runs.carry_out_stop_all)
    arbiter.on_preempt = runs.make_way_for_stop
    arbiter.on_quarantine = stop_all.pursue_quarantine
    arbiter.on_change = status.note_change
    services.senses.as_one_change = arbiter.as_one_change
    services.senses.on_rest_reading = status.note_reading
    if arbiter.stopped:  # The store restored the latch, or the robot set it as it opened.
        stop_all.begin(arbiter.latched.causes, ())


def _restore_queue(queue: "Queue", runs: RunManager, history: History, log: EventLog) -> None:
    if queue:
        log.notify(f"runs that were queued have come back paused: {len(queue)}")
    for row, waiting in queue:
        history.add_restored(runs.restore(waiting), row)
        if waiting.unfit:
            name = f"{row.run_id} ({row.workflow_id})"
            log.notify(f"{name} stays paused, since this host cannot run it: {waiting.unfit}")


def _open_robot(
    profile: Profile, site: Site, config: RuntimeConfig
) -> AbstractAsyncContextManager[Robot]:
    """Return the context that opens the robot, and gives it a bounded time to close."""
    close_s = max(ROBOT_CLOSE_S, config.cleanup_ms / 1000)
    overdue = f"profile {profile.id!r} did not close within {close_s:g} s, and was cancelled"
    return sheltered(profile.open(site), close_s=close_s, on_overdue=lambda: site.notify(overdue))


@asynccontextmanager
async def _tasks(config: RuntimeConfig) -> AsyncIterator[trio.Nursery]:
    """Open a nursery whose remaining tasks get one cleanup deadline at its end."""
    async with trio.open_nursery() as nursery:
        yield nursery
        nursery.cancel_scope.relative_deadline = config.cleanup_ms / 1000


async def _stop_runs(
    runs: RunManager, stop_all: StopAll, status: StatusKeeper, *, for_good: bool = False
) -> None:
    """End every run and stop, and wait for the verdict. Unless `for_good`, stop-alls still work."""
    with trio.CancelScope(shield=True):  # The cancel protocol has deadlines of its own.
        await runs.close(by="host shutdown")
        await stop_all.wind_up(for_good=for_good)
        await (status.close() if for_good else status.settled())


def _alerts_for(
    profile: Profile, warn: Callable[[str], None]
) -> AbstractAsyncContextManager["Alerts | None"]:
    if is_virtual() or not profile.notify:
        return nullcontext()
    from roboarc.export.alerts import open_alerts

    return sheltered(open_alerts(profile, warn))


def _log_warning(text: str) -> None:
    logging.getLogger("roboarc").warning("%s", printable(text))


def _store_for(
    profile: Profile, settings: Any, options: StoreOptions, log: EventLog, arbiter: Arbiter
) -> AbstractAsyncContextManager["Store | None"]:
    robot = robot_of(profile, settings)
    if (path := options.path or (robot.default_store if robot else None)) is None:
        return nullcontext()
    from roboarc.store.store import open_store  # Only a store pays for importing SQLite.

    return sheltered(open_store(path, robot, options, log, arbiter, profile))
