"""A wired robot that doses 24 vials, and what its own record says of how that went.

`python -m tests.soak.dispenser` is the `roboarc` command for the one at the port ROBOT_PORT.
"""

import math
import os
import sys

import trio

from roboarc import Capability, CapabilityResult, Execution, Manifest, ValueSpec
from roboarc.cli import main
from roboarc.cli.flags import options
from tests.helpers.fake_robot import profile_with
from tests.helpers.workflows import for_each, group, list_of, node, sequence, step, workflow

SERVE = (sys.executable, "-m", "tests.soak.dispenser", "serve")
LAPS = 24
BRAKING_S = 0.03
CHECKPOINTS = ("first", "last", None)  # Where in a lap one is written.
# The steps that are not resumable, each with its lap. Two are outside the loop.
LASTING = [
    ("prime", 0),
    *((name, lap) for lap in range(1, LAPS + 1) for name in ("uncap", "dose")),
    ("rinse", LAPS + 1),
]
ERRAND = workflow(step("errand", "drive", lap=0, seconds=0.05), id="errand", priority=10)


def mission(checkpoint):
    """Return the workflow. Each of its `vials` has its `lap`, and may say how long the drive is."""
    vial = {"lap": "vial.lap"}
    lap = [
        step("drive", "drive", bind={**vial, "seconds": "vial.drive_s"}),
        step("uncap", "work", bind=vial),
        step("dose", "work", bind=vial),
    ]
    if checkpoint:
        look = step("look", "drive", bind=vial, seconds=0.02)
        lap.insert(0 if checkpoint == "first" else 3, node("here", "checkpoint", on_return=look))
    root = sequence(
        step("prime", "work", lap=0),
        for_each("rack", "inputs.vials", "vial", group("lap", "sequence", *lap), "dose.grams"),
        step("rinse", "work", lap=LAPS + 1, seconds=0.05),
    )
    fields = {"lap": {"type": "integer"}, "drive_s": {"type": "number", "default": 0.003}}
    vials = list_of({"type": "object", "fields": fields})
    return workflow(root, inputs={"vials": vials}, outputs={"grams": "rack.collected"})


class Ledger:
    """Holds one mission's runs against the robot's record. Each check raises `AssertionError`."""

    def __init__(self, motions, checkpoint, uninterrupted):
        self._motions, self._read = motions, len(motions)
        self._checkpoint, self._uninterrupted = checkpoint, uninterrupted
        self._calls = []  # Of the mission, as (run, step, lap).
        self._done = set()  # Less what a person has asked to have done again.
        self._stands_at = None
        self.skipped = set()

    def _catch_up(self):
        for motion in self._motions[self._read :]:
            self._read += 1
            name, lap = call = motion.node_id, int(motion.job)
            if name != "errand":
                self._calls.append((motion.run_id, *call))
            if motion.resource == "base":
                self._stands_at = lap if name == "drive" else None
                continue
            assert call not in self._done, f"{name} was called twice in lap {lap}"
            assert lap not in self.skipped, f"{name} was called in lap {lap}, which was given up"
            assert name != "dose" or self._stands_at == lap, f"vial {lap} was dosed from elsewhere"
            self._done.add(call)

    def has_done_any(self, steps):
        return any(_call_of(each) in self._done for each in steps)

    def check_crash(self, result, plan):
        """The plan lists all that the run did after its checkpoint. The result has the rest."""
        self._catch_up()
        goes_on_in = plan.laps.get("rack", 0)
        first_open = goes_on_in + (plan.checkpoint == "here" and self._checkpoint == "last")
        own = [(name, lap) for run_id, name, lap in self._calls if run_id == result.run_id]
        after = {call for call in own if call in LASTING and call[1] >= first_open}
        unlisted = after - set(map(_call_of, plan.unfinished))
        assert not unlisted, f"the plan leaves out {sorted(unlisted)}: {plan.text}"
        self._check_laps(before=first_open)
        grams = result.output.get("grams") or []
        begun = max([goes_on_in, *(lap for _, lap in after)])
        assert len(grams) >= begun - 1, f"it crashed in lap {begun}, and gives only {grams}"
        self._check_laps(before=len(grams) + bool(grams), of=["dose"])
        assert grams == self._expected()[: len(grams)], f"the crashed run gives {grams}"

    def note_choice(self, plan, choice):
        """Note what a person said, once the host has taken it, and before the record is read."""
        calls = set(map(_call_of, plan.unfinished))
        if choice == "redo":
            self._done -= calls
        elif choice == "skip":
            (lap,) = {lap for _, lap in calls}
            assert f"give up lap {lap} of" in plan.text[-1], plan.text
            self.skipped.add(lap)

    def check_end(self, result):
        self._catch_up()
        self._check_laps(before=math.inf)
        assert result.output == {"grams": self._expected()}, f"the mission gives {result.output}"

    def _check_laps(self, before, of=("prime", "uncap", "dose", "rinse")):
        due = (call for call in LASTING if call[0] in of and call[1] < before)
        missing = [call for call in due if call not in self._done and call[1] not in self.skipped]
        assert not missing, f"never done: {missing}"

    def _expected(self):
        laps = enumerate(self._uninterrupted, 1)
        return [None if lap in self.skipped else grams for lap, grams in laps]


def _call_of(unfinished):
    return unfinished.node_id, unfinished.laps.get("rack", dict(LASTING)[unfinished.node_id])


async def _order(resource, lap, run_id, name, seconds):
    async with await trio.open_tcp_stream("127.0.0.1", int(os.environ["ROBOT_PORT"])) as link:
        await link.send_all(f"{resource} {lap} {run_id} {name} {seconds}\n".encode())
        assert await link.receive_some() == b"done"


async def _drive(args, context):
    with context.move_on_cancel():
        await _order("base", args["lap"], context.run_id, context.node_id, args["seconds"])
        return CapabilityResult.success(grams=0)
    await _order("base", args["lap"], context.run_id, "brake", BRAKING_S)
    return CapabilityResult.canceled()


async def _work(args, context):
    await _order("arm", args["lap"], context.run_id, context.node_id, args["seconds"])
    return CapabilityResult.success(grams=10 + args["lap"] / 8)


def _declare(name, resource, *, resumable):
    manifest = Manifest(
        id=name,
        title=name,
        category="Test",
        inputs={"lap": ValueSpec("integer"), "seconds": ValueSpec("number", default=0.002)},
        outputs={"grams": ValueSpec("number", required=True)},
        execution=Execution(timeout_ms=600_000, cancellable=resumable),
        resources=[resource],
    )
    return Capability(manifest, resumable=resumable)


if __name__ == "__main__":
    handlers = {
        _declare("drive", "base", resumable=True): _drive,
        _declare("work", "arm", resumable=False): _work,
    }
    options.choose_profile = lambda *_: (profile_with(handlers, simulated=False), None)
    main()
