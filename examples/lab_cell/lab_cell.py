"""A lab cell as a RoboArc profile: an arm, a gripper, a balance, and a door that stops them."""

from contextlib import asynccontextmanager, suppress
from functools import partial

import lab_sdk
import msgspec
import trio

from roboarc import (
    Capability,
    CapabilityResult,
    Execution,
    Interlock,
    Manifest,
    Profile,
    Robot,
    Sense,
    ValueSpec,
    from_blocking,
)


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    address: str = "cell-1"


MOVE = Capability(
    Manifest(
        id="arm.move",
        title="Move to a station",
        category="Arm",
        inputs={"to": ValueSpec("string", required=True, enum=list(lab_sdk.STATIONS))},
        execution=Execution(timeout_ms=10_000, cancellable=True),
        resources=["arm"],
    ),
    resumable=True,  # After a pause, it can be sent to the same station again.
)
GRIP = Capability(
    Manifest(
        id="gripper.set",
        title="Open or close the gripper",
        category="Arm",
        inputs={"closed": ValueSpec("boolean", required=True)},
        execution=Execution(timeout_ms=5000, cancellable=True),
        resources=["gripper"],
    )
)
WEIGH = Capability(
    Manifest(
        id="balance.weigh",
        title="Weigh",
        category="Balance",
        outputs={"grams": ValueSpec("number", required=True)},
        execution=Execution(timeout_ms=5000, cancellable=False),
        resources=["balance"],
    )
)
STOP = Capability(
    Manifest(id="cell.stop", title="Stop the cell", category="Arm", resources=["arm", "gripper"]),
    stops=True,  # It needs no argument, so a stop-all calls it.
)
FLAG = Sense(ValueSpec("boolean"), max_age_ms=2000)


def moving(axis, target_of):
    """Make a handler for one axis. The SDK's `move` returns only at rest, with the result."""

    def run(args):
        arrived = axis.move(target_of(args))
        return CapabilityResult.success() if arrived else CapabilityResult.canceled()

    return from_blocking(run=run, stop=lambda args: axis.halt())


def halt(cell, site, args):
    """Halt both axes, whoever moves them. A halt can be lost, so it is sent until they rest."""
    while True:
        cell.arm.halt()
        cell.gripper.halt()
        if not cell.read_motion():
            site.sense(cell_moves=False)
            return CapabilityResult.success()


async def measure(cell, site):
    for name, read in (("door_open", cell.read_door), ("cell_moves", cell.read_motion)):
        with suppress(OSError):  # With no reading, a sense soon counts as unknown.
            site.sense(**{name: await trio.to_thread.run_sync(read, abandon_on_cancel=True)})


async def watch(cell, site):
    while True:
        await trio.sleep(0.02)
        await measure(cell, site)


@asynccontextmanager
async def open_cell(site):
    cell = await trio.to_thread.run_sync(lab_sdk.connect, site.settings.address)
    handlers = {
        MOVE: moving(cell.arm, lambda args: lab_sdk.STATIONS[args["to"]]),
        GRIP: moving(cell.gripper, lambda args: float(args["closed"])),
        WEIGH: from_blocking(run=lambda args: CapabilityResult.success(grams=cell.weigh())),
        STOP: from_blocking(run=partial(halt, cell, site)),
    }
    await measure(cell, site)  # Or the interlock would hold the cell from the start.
    async with trio.open_nursery() as nursery:
        nursery.start_soon(watch, cell, site)
        yield Robot(handlers)
        nursery.cancel_scope.cancel()


PROFILE = Profile(
    id="lab-cell",
    title="Weighing cell",
    adapter="lab-sdk",
    capabilities=[MOVE, GRIP, WEIGH, STOP],
    senses={"door_open": FLAG, "cell_moves": FLAG},
    rest_sensors={"arm": "cell_moves", "gripper": "cell_moves"},
    motionless=["balance"],
    interlocks=[Interlock("door", {"field": "door_open", "op": "is_false"})],
    settings=Settings,
    robot_name=lambda settings: settings.address,  # Each cell has its own store, and one host.
    open=open_cell,
)
