"""A delivery robot outside its host's process. It records each motion, and outlives the host.

Its link carries a line of JSON for each order, reply and set of readings.
"""

import json
import math
from contextlib import contextmanager, suppress
from itertools import count

import trio

SECONDS = {"base": 0.015, "arm": 0.005}
BRAKING_S = 0.04
DRAIN = 0.5  # Of the battery, for each drive.
CHARGE = 10  # For each heartbeat at the dock.
HEARTBEAT_S = 0.05
DOCK = -1


async def lines_of(stream):
    pending = b""
    async for data in stream:
        *lines, pending = (pending + data).split(b"\n")
        for line in lines:
            yield json.loads(line)


class Robot:
    def __init__(self, record):
        self.battery, self.door_open, self.place = 100, False, None
        self.moving = {}  # The step that moves each part.
        self._record, self._numbers = record, count(len(record.earlier))
        self._held, self._is_halted = set(), False
        self._link = None

    @contextmanager
    def holding(self, step):
        """Keep this step from ending, unless it is halted. Hold `brake` to fail the brakes."""
        self._held.add(step)
        try:
            yield
        finally:
            self._held.remove(step)

    def count_the_hosts_blocks(self):
        """Have the adapter say how many blocks of memory its Python still uses."""
        self._report(count_blocks=True)

    async def live(self, task_status):
        async with trio.open_nursery() as self._nursery:
            [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
            self._nursery.start_soon(trio.serve_listeners, self._serve, [listener])
            task_status.started(listener.socket.getsockname()[1])
            while True:
                await trio.sleep(HEARTBEAT_S)
                if self.place == DOCK:
                    self.battery = min(self.battery + CHARGE, 100)
                self._report()

    async def _serve(self, stream):
        self._link, outgoing = trio.open_memory_channel(math.inf)

        async def send():
            with suppress(trio.BrokenResourceError), outgoing:
                async for message in outgoing:
                    await stream.send_all(json.dumps(message).encode() + b"\n")

        async with trio.open_nursery() as nursery:
            nursery.start_soon(send)
            with suppress(trio.BrokenResourceError):
                async for order in lines_of(stream):
                    self._obey(order)
            nursery.cancel_scope.cancel()

    def _obey(self, order):
        match order.pop("do"):
            case "heard the door":
                self._record.note("stopped", order["at"], by="door")
            case "blocks":
                self._record.note("blocks", blocks=order["blocks"])
            case "halt":
                self._is_halted = True
                self._nursery.start_soon(self._reply_at_rest, order["id"])
            case part:
                number = next(self._numbers)
                state = {"battery": self.battery, "place": self.place}
                self._record.note("motion", part=part, number=number, **order, **state)
                self.moving[part] = order["step"]
                if part == "base":
                    self.place, self._is_halted = None, False
                self._report()
                self._nursery.start_soon(self._move, part, number, order)

    async def _move(self, part, number, order):
        await trio.sleep(SECONDS[part])
        while order["step"] in self._held and not (part == "base" and self._is_halted):
            await trio.sleep(0.005)
        if is_cut := part == "base" and self._is_halted:
            await trio.sleep(BRAKING_S)
            while "brake" in self._held:
                await trio.sleep(0.005)
        elif part == "base":
            self.place, self.battery = order["room"], max(self.battery - DRAIN, 0)
        self.moving.pop(part, None)
        self._record.note("rest", number=number, is_cut=is_cut)
        self._report(id=order["id"], receipt=None if is_cut else number)

    async def _reply_at_rest(self, order_id):
        while "base" in self.moving:
            await trio.sleep(0.005)
        self._report(id=order_id, receipt=0)

    def _report(self, **reply):
        senses = {f"{part}_moves": part in self.moving for part in SECONDS}
        senses |= {"battery": self.battery, "door_open": self.door_open}
        if self._link:
            with suppress(trio.BrokenResourceError):
                self._link.send_nowait({"senses": senses, **reply})
