"""The engine's place in a host. It is made, and even imported, only once something needs it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING

import trio

from roboarc.arbiter import Arbiter
from roboarc.bridge.manifests import CAPABILITIES, SAY
from roboarc.contracts.results import CapabilityResult
from roboarc.event_log import EventLog
from roboarc.execution.runtime import Runtime
from roboarc.robot.body import Body
from roboarc.robot.capability import Capability
from roboarc.robot.context import Context
from roboarc.robot.handlers import Args, Handler

if TYPE_CHECKING:
    from roboarc.behavior.engine import Engine
    from roboarc.behavior.options import EngineOptions
    from roboarc.behavior.speech import Speaker


class Bridge:
    """With `options` the engine ticks from the start. Without, from the first step that uses it."""

    def __init__(self, log: EventLog, arbiter: Arbiter, options: "EngineOptions | None") -> None:
        self.engine: Engine | None = None
        self.handlers: dict[Capability, Handler] = {
            each: self.say if each is SAY else partial(self._handle, each) for each in CAPABILITIES
        }
        self._log = log
        self._arbiter = arbiter
        self._options = options
        self._body: Body
        self._runtime: Runtime
        self._nursery: trio.Nursery

    def connect(self, body: Body, runtime: Runtime) -> None:
        self._body, self._runtime = body, runtime
        if self._options is not None:
            self.engine = self._make_engine()

    @asynccontextmanager
    async def ticking(self) -> AsyncIterator[None]:
        async with trio.open_nursery() as self._nursery:
            if self.engine:
                self.engine.start(self._nursery)
            yield
            self._nursery.cancel_scope.cancel()

    async def say(self, args: Args, context: Context) -> CapabilityResult:
        from roboarc.bridge.handlers import say

        return await say(self._speaker, args, context)

    async def _handle(
        self, capability: Capability, args: Args, context: Context
    ) -> CapabilityResult:
        from roboarc.bridge.handlers import ENGINE_HANDLERS

        if self.engine is None:
            self.engine = self._make_engine()
            self.engine.start(self._nursery)
        return await ENGINE_HANDLERS[capability](self.engine, args, context)

    @cached_property
    def _speaker(self) -> "Speaker":
        from roboarc.behavior.speech import Speaker

        return Speaker(self._log, voice=self._options is not None and self._options.voice)

    def _make_engine(self) -> "Engine":
        from roboarc.behavior.engine import Engine
        from roboarc.behavior.options import EngineOptions
        from roboarc.bridge.rule_runs import RuleRuns

        runs, options = RuleRuns(self._runtime), self._options or EngineOptions(takes_posts=False)
        return Engine(self._body, self._log, self._arbiter, self._speaker, runs, options)
