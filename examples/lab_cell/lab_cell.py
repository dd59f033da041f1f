"""A lab cell as a RoboArc profile: an arm, a gripper, a balance, and a door that stops them."""

from contextlib import asynccontextmanager, suppress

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
TAKE = Capability(
    Manifest(
        id="gripper.take",
        title="Take the vial",
        category="Arm",
        description="Fails with the reason no_vial or gripper_full.",
        execution=Execution(timeout_ms=5000, cancellable=True),
        resources=["gripper"],
    )
)
PUT = Capability(
    Manifest(
        id="gripper.put",
        title="Put the vial down",
        category="Arm",
        description="Fails with the reason no_room.",
        execution=Execution(timeout_ms=5000, cancellable=True),
        resources=["gripper"],
    )
)
WEIGH = Capability(
    Manifest(
        id="balance.weigh",
        title="Weigh",
        category="Balance",
        description="Fails with the reason unsteady.",
        outputs={"grams": ValueSpec("number", required=True)},
        execution=Execution(timeout_ms=5000, cancellable=False),
        resources=["balance"],
    ),
    resumable=True,
)
STOP = Capability(
    Manifest(
        id="cell.stop",
        title="Stop the cell",
        category="Arm",
        execution=Execution(timeout_ms=5000),
        resources=["arm", "gripper"],
    ),
    stops=True,  # It needs no argument, so a stop-all calls it.
)
FLAG = Sense(ValueSpec("boolean"), max_age_ms=2000)


def failing_on_refusal(call):
    """Make a refusal a failure that a workflow can name.

    Any other exception, such as a lost link, leaves the step's end unconfirmed.
    """

    def attempt(args):
        try:
            return call(args)
        except lab_sdk.Refused as refusal:
            return CapabilityResult.failure(str(refusal), reason=refusal.code)

    return attempt


def moving(axis, start):
    """Make a handler for one axis. `start(args)` commands it, and returns its target."""

    def poll(target):
        if axis.is_moving:
            return None
        has_arrived = abs(axis.position - target) < 1e-6
        return CapabilityResult.success() if has_arrived else CapabilityResult.canceled()

    return from_blocking(start=failing_on_refusal(start), poll=poll, stop=lambda _: axis.halt())


def handlers_for(cell, site):
    def move(args):
        cell.move(args["to"])
        return lab_sdk.STATIONS[args["to"]]

    def take(args):
        cell.close_gripper()
        return 1.0

    def put(args):
        cell.open_gripper()
        return 0.0

    def weigh(args):
        return CapabilityResult.success(grams=cell.weigh())

    def halt(_):
        cell.arm.halt()
        cell.gripper.halt()

    def halt_until_at_rest(_):
        halt(None)  # Again and again, since another program may be commanding the cell.
        if cell.read_motion():
            return None
        site.sense(cell_moves=False)
        return CapabilityResult.success()

    return {
        MOVE: moving(cell.arm, move),
        TAKE: moving(cell.gripper, take),
        PUT: moving(cell.gripper, put),
        WEIGH: from_blocking(run=failing_on_refusal(weigh)),
        STOP: from_blocking(start=halt, poll=halt_until_at_rest, stop=halt),
    }


async def measure(cell, site):
    for name, read in (("door_open", cell.read_door), ("cell_moves", cell.read_motion)):
        with suppress(OSError):  # With no reading, a sense soon counts as unknown.
            if site.virtual_time:  # Its clock would jump past a thread.
                site.sense(**{name: read()})
            else:
                site.sense(**{name: await trio.to_thread.run_sync(read, abandon_on_cancel=True)})


async def watch(cell, site):
    while True:
        await trio.sleep(0.02)
        await measure(cell, site)


@asynccontextmanager
async def open_cell(site):
    if site.virtual_time:
        cell = lab_sdk.simulate(trio.current_time)
    else:
        cell = await trio.to_thread.run_sync(lab_sdk.connect, site.settings.address)
    await measure(cell, site)  # Or the interlock would hold the cell from the start.
    async with trio.open_nursery() as nursery:
        nursery.start_soon(watch, cell, site)
        yield Robot(handlers_for(cell, site))
        nursery.cancel_scope.cancel()


PROFILE = Profile(
    id="lab-cell",
    title="Weighing cell",
    adapter="lab-sdk",
    capabilities=[MOVE, TAKE, PUT, WEIGH, STOP],
    senses={"door_open": FLAG, "cell_moves": FLAG},
    rest_sensors={"arm": "cell_moves", "gripper": "cell_moves"},
    motionless=["balance"],
    interlocks=[Interlock("door", {"field": "door_open", "op": "is_false"})],
    settings=Settings,
    robot_name=lambda settings: settings.address,  # Each cell has its own store, and one host.
    virtual_time=True,
    open=open_cell,
)
