"""Lets a worker ask Temporal for a mission only while its robot is ready, and for one at a time.

A robot must be offered a mission to decline it. That takes the mission out of the queue for a
moment, in which a less urgent one can go first. It comes back behind those of its own priority.
"""

import asyncio
from datetime import timedelta

from temporalio.worker import (
    CustomSlotSupplier,
    FixedSizeSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
    WorkerTuner,
)

REST_S = 5.0
DECLINE_S = 0.1  # Well above what it takes to be offered a mission, and to decline it.
SHORTEST_WAIT_S = 0.5
LATELY_S = 60.0
WORKFLOW_SLOTS = 4


class Gate(CustomSlotSupplier):
    """The one slot for claims from one task queue. After a wait, it opens `delay_s` late."""

    def __init__(self, is_ready: asyncio.Event, delay_s: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._is_ready = is_ready
        self._delay_s = delay_s
        self._is_free = asyncio.Event()
        self._is_free.set()
        self._declined: set[str] = set()
        self._lately: dict[str, float] = {}  # When each mission was last declined.
        self._rests_until = 0.0

    def tuner(self) -> WorkerTuner:
        others = FixedSizeSlotSupplier(WORKFLOW_SLOTS)
        return WorkerTuner.create_composite(
            activity_supplier=self,
            workflow_supplier=others,
            local_activity_supplier=others,
            nexus_supplier=others,
        )

    def note_taken(self) -> None:
        self._declined.clear()

    def note_declined(self, mission: str) -> timedelta:
        """Return how long the mission stays out of the queue: until we have seen those behind it.

        Rest once a mission comes round again. A robot that declined without end would keep them
        all out of the queue, and so out of their order.
        """
        now = self._loop.time()
        if mission in self._declined:
            self._declined.clear()
            self._rests_until = now + REST_S
        else:
            self._declined.add(mission)
        self._lately = {it: at for it, at in self._lately.items() if at > now - LATELY_S}
        self._lately[mission] = now
        return timedelta(seconds=max(SHORTEST_WAIT_S, DECLINE_S * len(self._lately)))

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        await self._is_free.wait()
        await asyncio.sleep(self._rests_until - self._loop.time())
        while not self._is_ready.is_set():
            await self._is_ready.wait()
            await asyncio.sleep(self._delay_s)
        self._is_free.clear()
        return SlotPermit()

    def try_reserve_slot(self, ctx: SlotReserveContext) -> None:
        return None

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._is_free.set)  # The SDK calls from its own thread.
