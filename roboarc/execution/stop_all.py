"""Carries a stop-all to the robot itself: to its detached work, and its stop capabilities."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import trio

from roboarc.contracts.announcements import Latched
from roboarc.contracts.bindings import Values
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.status import Owner, Quarantine
from roboarc.contracts.workflow import CapabilityNode
from roboarc.event_log import EventLog
from roboarc.execution.checkpoints import Checkpoints
from roboarc.execution.frame import Frame
from roboarc.execution.journal import Journals
from roboarc.execution.nodes import interpret
from roboarc.execution.pause import Pause
from roboarc.execution.services import RunServices
from roboarc.robot.profile import Capability
from roboarc.support.stop_signal import StopSignal

RUN_ID = "stop-all"
"""The run id of a stop-all's own calls, which belong to no run."""
CALL_AGAIN_S = 0.25  # A call waits this long for the one before it, so a held key is no flood.
MAX_CALLS = 16  # Of one stop capability at a time.
TELLING_S = 0.05  # Starting the engine takes a moment, so the adapters are told first.
LEAST_BRAKING_S = 1.0  # To measure rest takes time, however short the cleanup deadline is.


@dataclass(eq=False)
class _Call:
    """One call of a stop capability."""

    capability: Capability
    has_begun: bool = False
    over: trio.Event = field(default_factory=trio.Event)


class StopAll:
    """Calls the stop capabilities, and cancels detached work again, during a stop-all.

    `RunManager` halts the runs. `channels` are the body's.
    """

    def __init__(
        self, services: RunServices, nursery: trio.Nursery, channels: Sequence[str]
    ) -> None:
        self.stops = {
            each: each.resources(with_defaults(each.manifest.inputs, {}))
            for each in services.profile.capabilities
            if each.stops and _needs_no_argument(each)
        }
        """The stop capabilities that it calls, each with its resources."""
        self.began_at = 0.0
        self.braking_until = 0.0
        """Until this time the robot may be braking, so motion is no cause for alarm."""
        self.asked_again = False
        """Whether the latest stop-all found detached work, which may yet be seen to end."""
        self._services = services
        self._nursery = nursery
        self._channels = channels
        self._halted: set[str] = set()  # The runs that it has cancelled, and that have yet to end.
        self._calls: list[_Call] = []  # Oldest first, until each is over.
        self._closing = StopSignal()
        self._is_over = False  # The host is closing, and soon has no nursery to do anything in.

    @property
    def is_at_work(self) -> bool:
        """Whether a run or a stop capability has yet to end."""
        return bool(self._halted or self._calls) or self._services.arbiter.is_stopping

    @property
    def reaches_the_robot(self) -> bool:
        """Whether the latch stands for a stop of what others command too."""
        return any(each.reaches_the_robot for each in self._services.arbiter.latched.causes)

    def begin(self, causes: Sequence[Latched], halted: Iterable[str]) -> None:
        """Ask detached work to stop again, and call the stop capabilities.

        `halted` has the ids of the runs that this stop-all has just cancelled.
        """
        if self._is_over:
            return
        self.began_at = trio.current_time()
        self._halted.update(halted)
        self._forget_what_is_lifted()
        invocations = self._services.in_adapter | {*self._services.detached.values()}
        again = [each for each in invocations if each.ignored_a_cancel]
        for invocation in sorted(again, key=lambda each: each.owner.node_id):
            invocation.cancel_again()
        self.asked_again = bool(again)
        self._allow_time_to_brake()
        if any(each.reaches_the_robot for each in causes):
            for capability in self.stops:
                self._call(capability)
            if self._channels:
                self._services.arbiter.unsettled.update(self._channels)
                self._nursery.start_soon(self._have_the_body_measured)
        elif not any(each.awaits_a_reading for each in causes):
            self._call_stops_for(self._services.arbiter.quarantines())

    def note_end(self, run_id: str) -> None:
        """Note that a run has ended, so that the verdict waits for it no longer."""
        if run_id in self._halted:
            self._halted.remove(run_id)
            self._services.arbiter.note_change()

    async def wind_up(self, *, for_good: bool) -> None:
        """Give the calls under way one cleanup deadline, and then cancel them.

        Unless `for_good` is set, a later stop-all still works in full.
        """
        with trio.move_on_after(self._services.cleanup_ms / 1000):
            await self._calls_have_ended()
        self._closing.fire("run_cancel")
        await self._calls_have_ended()
        self._closing, self._is_over = StopSignal(), for_good

    def pursue_quarantine(self, resources: Sequence[str], cause: Quarantine) -> None:
        """Try again to stop work that ends unconfirmed while the latch is set."""
        self._forget_what_is_lifted()
        if self._is_over or not self._services.arbiter.stopped or cause.run_id == RUN_ID:
            return
        if invocation := self._services.detached.get(cause):
            invocation.cancel_again()
        self._call_stops_for(resources)

    def _forget_what_is_lifted(self) -> None:
        standing = {
            cause for causes in self._services.arbiter.quarantines().values() for cause in causes
        }
        for cause in self._services.detached.keys() - standing:
            del self._services.detached[cause]

    def _call_stops_for(self, resources: Collection[str]) -> None:
        """Call each stop capability that stops one of these resources."""
        for capability, stopped in self.stops.items():
            if not set(stopped).isdisjoint(resources):
                self._call(capability)

    def _call(self, capability: Capability) -> None:
        """Call a stop capability, even beside an earlier call: the robot may have missed that."""
        earlier = [each for each in self._calls if each.capability is capability]
        if self._closing.reason is None and all(each.has_begun for each in earlier):
            self._calls.append(call := _Call(capability))
            # In this instant, so that a run which starts after a quick resume waits for the call.
            owner = Owner(RUN_ID, capability.manifest.id, f"call-{id(call)}")
            self._services.arbiter.preempt(owner, self.stops[capability])
            self._nursery.start_soon(self._make_call, call, owner, earlier)

    @trio.lowlevel.enable_ki_protection
    async def _make_call(self, call: _Call, owner: Owner, earlier: list[_Call]) -> None:
        if earlier:
            with trio.move_on_after(CALL_AGAIN_S):
                await earlier[-1].over.wait()
        if len(earlier) >= MAX_CALLS:
            await earlier[0].over.wait()
        call.has_begun = True
        node = CapabilityNode(id=owner.node_id, capability=call.capability.manifest.ref)
        if (await self._frame(node).execute(node)).succeeded:
            self._allow_time_to_brake()  # A rest sensor may tell of it a little later.
        self._calls.remove(call)
        call.over.set()
        self._services.arbiter.leave(owner)

    async def _have_the_body_measured(self) -> None:
        await trio.sleep(TELLING_S)
        self._services.senses.need_engine()

    def _frame(self, node: CapabilityNode) -> Frame:
        """Return a frame for a call that belongs to no run."""
        return Frame(
            services=self._services,
            # Its events go nowhere, or readers would take them for a run's.
            journal=Journals(EventLog()).open(RUN_ID),
            interpret=interpret,
            cancel_run=lambda by: None,
            catch_up=lambda: None,
            values=Values({}),
            stop=self._closing,
            halt=StopSignal(),
            pause=Pause(),
            checkpoints=Checkpoints(node),
        )

    def _allow_time_to_brake(self) -> None:
        braking_s = max(self._services.cleanup_ms / 1000, LEAST_BRAKING_S)
        self.braking_until = trio.current_time() + braking_s

    async def _calls_have_ended(self) -> None:
        while self._calls:
            await self._calls[0].over.wait()


def _needs_no_argument(capability: Capability) -> bool:
    specs = capability.manifest.inputs.values()
    return not any(spec.required and spec.default is None for spec in specs)
