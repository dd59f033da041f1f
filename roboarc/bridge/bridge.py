"""Joins the engine to a host. The engine is made, and even imported, only once it is needed."""

from collections.abc import AsyncIterator, Set
from contextlib import asynccontextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING

import trio

from roboarc.arbiter import Arbiter
from roboarc.bridge.manifests import CAPABILITIES, SAY
from roboarc.bridge.sense_wait import WAIT, wait
from roboarc.contracts.behavior import Channel, Pose
from roboarc.contracts.results import CapabilityResult
from roboarc.contracts.senses import BodySense
from roboarc.engine.speech import Speaker, VoiceFailed
from roboarc.event_log import EventLog
from roboarc.execution.manager import RunManager
from roboarc.robot.handlers import Args, Context, Handler
from roboarc.robot.profile import Body, BodyLimits, Capability, Profile
from roboarc.senses.board import SenseBoard

if TYPE_CHECKING:
    from roboarc.engine.loop import Engine
    from roboarc.engine.options import EngineOptions


class Bridge:
    """Owns a host's engine, and handles the capabilities that the host adds to a robot.

    With `options` the engine ticks from the start. Without, from the first step that uses it.
    """

    def __init__(
        self,
        body: Body | None,
        senses: SenseBoard,
        log: EventLog,
        arbiter: Arbiter,
        speaker: Speaker,
        options: "EngineOptions | None",
    ) -> None:
        self._body = body
        self._senses = senses
        self._log = log
        self._arbiter = arbiter
        self._speaker = speaker
        self._options = options
        self._started = trio.Event()

    def handlers_for(self, profile: Profile) -> dict[Capability, Handler]:
        """Return the handlers of the capabilities that `assembly.offered` adds."""
        handlers: dict[Capability, Handler] = {}
        if self._body:
            handlers = {each: partial(self._handle, each) for each in CAPABILITIES}
            handlers[SAY] = partial(say, self._speaker)
        if sense_wait := profile.find(WAIT):
            handlers[sense_wait] = self._wait
        return handlers

    @cached_property
    def engine(self) -> "Engine":
        from roboarc.engine.loop import Engine
        from roboarc.engine.options import EngineOptions

        options = self._options or EngineOptions(takes_posts=False)
        body = self._body or NoBody()
        return Engine(body, self._senses, self._log, self._arbiter, self._speaker, options)

    @asynccontextmanager
    async def ticking(self, runs: RunManager, profile: Profile) -> AsyncIterator[None]:
        """Within the block, start the engine when it is needed. Its rules use `runs`."""

        def start() -> None:
            from roboarc.bridge.rule_runs import RuleRuns

            self.engine.start(nursery, RuleRuns(runs, profile, self._log, self.engine))
            self._started.set()

        if self._options is not None:
            self._senses.need_engine()
        async with trio.open_nursery() as nursery:
            with self._senses.starting_engine(start):
                yield
            nursery.cancel_scope.cancel()

    async def _handle(
        self, capability: Capability, args: Args, context: Context
    ) -> CapabilityResult:
        from roboarc.bridge.handlers import ENGINE_HANDLERS

        if not self._started.is_set():
            self._senses.need_engine()
            await self._started.wait()
        return await ENGINE_HANDLERS[capability](self.engine, args, context)

    async def _wait(self, args: Args, context: Context) -> CapabilityResult:
        if isinstance(self._senses.senses[args["field"]], BodySense):
            self._senses.need_engine()
            self.engine.warn_if_never_sensed(args["field"], context.node_id)
        return await wait(self._senses, args, context)


class NoBody:
    """A body with no channels, so that rules and recordings work on a robot that has no body."""

    limits = BodyLimits(channels=(), feels_pats=False)

    def read(self) -> None:
        return None

    def command(self, pose: Pose, channels: Set[Channel]) -> None:
        pass


async def say(speaker: Speaker, args: Args, context: Context) -> CapabilityResult:
    """Handle `speech.say`, which does not need the engine to tick."""
    speaker.write(args["text"], f"{context.run_id}/{context.node_id}")
    context.report_progress(stage="published", message=args["text"])
    with context.move_on_cancel():
        try:
            await speaker.pronounce(args["text"])
        except VoiceFailed as error:
            return CapabilityResult.failure(str(error))
        return CapabilityResult.success()
    return CapabilityResult.canceled()
