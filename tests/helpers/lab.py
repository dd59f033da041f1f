"""A robot whose capabilities take and give lists and objects, and which notes each call."""

from functools import partial

import msgspec
import trio

import roboarc
from roboarc import Capability, CapabilityResult, Execution, Manifest, ValueSpec
from tests.helpers.fake_robot import profile_with
from tests.helpers.workflows import object_of, workflow

NUMBER = ValueSpec("number", True)
POINT = ValueSpec(
    "object", True, fields={"x": NUMBER, "y": NUMBER, "z": ValueSpec("number", default=0)}
)
SIDE = ValueSpec("string", True, enum=["left", "right"])
ARMS = {"side": {"left": ["left_arm"], "right": ["right_arm"]}}
XY = object_of(x="number", y="number")


def declare(name, *, claims=None, check=None, stops=False, **fields):
    execution = Execution(cancellable=True)
    manifest = Manifest(id=name, title=name, category="Test", execution=execution, **fields)
    return Capability(manifest, claims=claims, check=check, stops=stops)


def known_place(args, settings):
    return {"to": "No such place."} if args["to"] == "attic" else {}


CAPABILITIES = [
    declare(
        "go",
        inputs={"to": ValueSpec("map_location", True)},
        outputs={"at": ValueSpec("map_location", True)},
        resources=["base"],
        check=known_place,
    ),
    declare("trace", inputs={"path": ValueSpec("list", True, items=POINT)}, resources=["base"]),
    declare("scan", outputs={"points": ValueSpec("list", True, items=POINT), "best": POINT}),
    declare("count", outputs={"n": ValueSpec("integer", True)}),
    declare("say", inputs={"text": ValueSpec("string", True), "times": ValueSpec("integer")}),
    declare("wave", inputs={"side": SIDE}, claims=ARMS),
    declare("freeze", inputs={"side": SIDE}, claims=ARMS, stops=True),
]


class Lab:
    """The robot. Each call takes a second, and going to `!WORD` fails with the reason WORD."""

    def __init__(self):
        self.calls = []
        self.profile = profile_with(
            {each: partial(self._perform, each.manifest.id) for each in CAPABILITIES}
        )

    def args_of(self, node_id):
        return [args for caller, args in self.calls if caller == node_id]

    async def run(self, root, given=None, cancel_s=None, stop_all_s=None, **top):
        """Run a workflow with the inputs `given`, and return the run once it has ended."""
        async with roboarc.open_runtime(self.profile) as runtime:
            run = runtime.start(workflow(root, **top), given)
            if cancel_s or stop_all_s:
                await trio.sleep(cancel_s or stop_all_s)
                run.cancel() if cancel_s else runtime.stop_all()
            await run.result()
            return run

    async def _perform(self, capability, args, context):
        self.calls.append((context.node_id, msgspec.to_builtins(args)))
        with context.move_on_cancel():
            await trio.sleep(1)
            return self._result(capability, args, context.node_id)
        return CapabilityResult.canceled()

    def _result(self, capability, args, node_id):
        match capability:
            case "go" if args["to"].startswith("!"):
                return CapabilityResult.failure("No way.", reason=args["to"][1:])
            case "go":
                return CapabilityResult.success(at=args["to"])
            case "scan":
                points = [{"x": 1, "y": 2}, {"x": 3, "y": 4}]
                return CapabilityResult.success(points=points, best=points[1])
            case "count":
                return CapabilityResult.success(n=len(self.args_of(node_id)))
            case "trace":
                args["path"].clear()  # A careless driver.
        return CapabilityResult.success()
