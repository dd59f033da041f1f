"""`python -m tests.soak.day.profile` is the `roboarc` command for the robot at ROBOT_PORT.

Each order says when its handler was called. So one that was on its way as a stop came is told
from one that was given after the stop, however slow the machine is.
"""

import gc
import json
import os
import socket
import sys
import threading
import time
import uuid
from contextlib import asynccontextmanager
from functools import partial

import trio

from roboarc import Capability, CapabilityResult, Execution, Manifest, Robot, Sense, ValueSpec
from roboarc.cli import main
from roboarc.cli.flags import options
from tests.helpers.fake_robot import profile_with
from tests.soak.day.robot import lines_of

MAX_AGE_MS = 10_000
SENSES = {"battery": "number"} | dict.fromkeys(["door_open", "base_moves", "arm_moves"], "boolean")
ORDER = {"job": ValueSpec("string"), "room": ValueSpec("integer"), "edition": ValueSpec("integer")}


def declare(name, part, inputs, *, timeout_ms=600_000, cancellable=False, **options):
    manifest = Manifest(
        id=name,
        title=name,
        category="Test",
        inputs=inputs,
        outputs={"receipt": ValueSpec("integer")},
        execution=Execution(timeout_ms=timeout_ms, cancellable=cancellable),
        resources=[part],
    )
    return Capability(manifest, **options)


DRIVE = declare("drive", "base", ORDER, cancellable=True, resumable=True)
HAND_OVER = declare("hand_over", "arm", ORDER)
HALT = declare("halt", "base", {}, timeout_ms=3000, stops=True)


class Link:
    def __init__(self, connection):
        self._connection, self._replies = connection, {}

    async def listen(self, site, task_status):
        stream = trio.SocketStream(trio.socket.from_stdlib_socket(self._connection.dup()))
        was_open = None
        async for message in lines_of(stream):
            site.sense(**message["senses"])
            if (is_open := message["senses"]["door_open"]) and not was_open:
                self._send("heard the door")
            if was_open is None:
                task_status.started()
            was_open = is_open
            if message.get("count_blocks"):
                gc.collect()
                self._send("blocks", blocks=sys.getallocatedblocks())
            if reply := self._replies.pop(message.get("id"), None):
                reply.receipt = message["receipt"]
                reply.came.set()

    def _send(self, do, **order):
        order |= {"do": do, "at": time.monotonic(), "id": uuid.uuid4().hex}
        self._connection.sendall(json.dumps(order).encode() + b"\n")
        return order["id"]

    def _order(self, do, **order):
        reply = self._replies[self._send(do, **order)] = Reply()
        return reply

    async def move(self, part, args, context):
        reply = self._order(part, run=context.run_id, step=context.node_id, **args)
        with context.move_on_cancel():
            await reply.came.wait()
        if part == "base" and not reply.came.is_set():
            self._send("halt")
        await reply.came.wait()
        if reply.receipt is None:
            return CapabilityResult.canceled()
        return CapabilityResult.success(receipt=reply.receipt)

    async def halt(self, args, context):
        await self._order("halt").came.wait()
        return CapabilityResult.success()


class Reply:
    def __init__(self):
        self.came, self.receipt = trio.Event(), None


@asynccontextmanager
async def open_robot(site):
    link = Link(socket.create_connection(("127.0.0.1", int(os.environ["ROBOT_PORT"]))))
    async with trio.open_nursery() as nursery:
        await nursery.start(link.listen, site)
        drive, hand_over = partial(link.move, "base"), partial(link.move, "arm")
        yield Robot({DRIVE: drive, HAND_OVER: hand_over, HALT: link.halt})
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    PROFILE = profile_with(
        [DRIVE, HAND_OVER, HALT],
        open=open_robot,
        simulated=False,
        senses={name: Sense(ValueSpec(kind), MAX_AGE_MS) for name, kind in SENSES.items()},
        rest_sensors={"base": "base_moves", "arm": "arm_moves"},
    )
    options.load_profile = lambda *_: PROFILE
    # Under libfaketime 0.9.10, Python's own sleep fails with EINVAL. Children do without it.
    time.sleep = threading.Event().wait
    del os.environ["LD_PRELOAD"]
    main()
