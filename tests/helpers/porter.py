"""A robot that drives, which is resumable, and pours, which is not. It notes each call."""

from contextlib import asynccontextmanager, nullcontext
from functools import partial

import trio

import roboarc
from roboarc import Capability, CapabilityResult, Execution, Manifest, ValueSpec
from tests.helpers.fake_robot import profile_with
from tests.helpers.workflows import for_each, group, list_of, node, step, workflow

ROOM = {"to": ValueSpec("string", True)}
SENSES = {
    "battery": roboarc.Sense(ValueSpec("number"), max_age_ms=None),
    "door_closed": roboarc.Sense(ValueSpec("boolean"), max_age_ms=None),
}
DOOR = roboarc.Interlock("door", {"field": "door_closed", "op": "is_true"})
CHARGED = {"field": "battery", "op": "gt", "value": 25}
BRAKING_S = 0.5


def declare(name, resources, inputs=ROOM, outputs=ROOM, **options):
    manifest = Manifest(
        id=name,
        title=name,
        category="Test",
        execution=Execution(timeout_ms=60_000, cancellable=True),
        resources=resources,
        inputs=inputs,
        outputs=outputs,
    )
    return Capability(manifest, **options)


SECONDS = {
    declare("drive", ["base"], resumable=True): 10,
    declare("pour", ["arm"]): 2,
    declare("shut", ["valve"], {}, {}, stops=True): 0.1,
}


class Porter:
    """`calls` has a line for each end, such as `drive a`, or `drive a cut`.

    A step to a room that is in `blocked` fails. One to a room in `runaway` ignores a cancel.
    """

    def __init__(self, **options):
        self.calls, self.blocked, self.runaway = [], set(), set()
        handlers = {each: partial(self._perform, each) for each in SECONDS}

        def open_robot(site):
            self.sense = site.sense
            site.sense(battery=100, door_closed=True)
            return nullcontext(roboarc.Robot(handlers))

        options = {"senses": SENSES, "interlocks": [DOOR], "open": open_robot, **options}
        self.profile = profile_with(handlers, **options)

    @asynccontextmanager
    async def open(self, **options):
        async with roboarc.open_runtime(self.profile, **options) as runtime:
            yield runtime

    async def _perform(self, capability, args, context):
        line, room = " ".join([capability.manifest.id, *args.values()]), args.get("to")
        if context.run_id == "stop-all":
            return CapabilityResult.success()
        with nullcontext() if room in self.runaway else context.move_on_cancel():
            await trio.sleep(SECONDS[capability])
            self.calls.append(line)
            if room in self.blocked:
                return CapabilityResult.failure("No way.", reason="blocked")
            return CapabilityResult.success(**args)
        await trio.sleep(BRAKING_S)
        self.calls.append(f"{line} cut")
        return CapabilityResult.canceled()


def checkpoint(node_id="here", **fields):
    return node(node_id, "checkpoint", **fields)


def drive(node_id="drive", to=None):
    return step(node_id, "drive", to=to) if to else step(node_id, "drive", bind={"to": "room"})


def pour(node_id="pour", to=None):
    return step(node_id, "pour", to=to) if to else step(node_id, "pour", bind={"to": "room"})


def rooms(*lap, collect="pour.to"):
    """Return the loop `rooms`, whose lap has these nodes."""
    return for_each("rooms", "inputs.rooms", "room", group("lap", "sequence", *lap), collect)


def round_of(root=None, **top):
    """Return a round of the rooms a, b and c. Each lap takes 12 s, and begins at a checkpoint."""
    inputs = {"rooms": list_of("string", default=["a", "b", "c"])}
    top = {"id": "round", "inputs": inputs, "outputs": {"done": "rooms.collected"}, **top}
    return workflow(root or rooms(checkpoint(), drive(), pour()), **top)


def errand(to="x", **top):
    """Return a drive of 10 s, which is urgent unless it is given another priority."""
    return workflow(drive(to=to), **{"id": f"errand-{to}", "priority": 10, **top})


async def run_events(run):
    """Return the type of each event of the run as a whole, without `run.`."""
    return [each.type[4:] async for each in run.stream() if each.type.startswith("run.")]
