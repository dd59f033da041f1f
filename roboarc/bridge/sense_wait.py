"""`sense.wait`, which every robot with a sense gets. It reads the board, and needs no body."""

from collections.abc import Mapping
from typing import Any

import trio
from msgspec.structs import replace

from roboarc.contracts.base import DAY_MS
from roboarc.contracts.conditions import OPERATORS, Condition, Demand, UncheckedTest
from roboarc.contracts.manifest import CapabilityRef, Execution, Manifest, ValueSpec
from roboarc.contracts.results import CapabilityResult, ErrorInfo
from roboarc.contracts.senses import SENSE_UNKNOWN, AnyBodySense, is_momentary
from roboarc.robot.handlers import Context
from roboarc.robot.profile import Capability
from roboarc.senses.board import SenseBoard
from roboarc.senses.checks import Declared, futility_of, plain_type, problems_of_unchecked

Args = Mapping[str, Any]

WAIT = CapabilityRef("sense.wait", 1)


def wait_capability(senses: Declared) -> Capability:
    """Return `sense.wait` for a robot with these senses."""
    manifest = Manifest(
        id=WAIT.id,
        title="Wait for a sense",
        category="Behavior",
        description=(
            "Waits until the sense `field` passes a test, as in a condition. "
            "The input and the output `value` have the type of that sense."
        ),
        inputs={
            "field": ValueSpec("string", required=True, enum=list(senses)),
            "op": ValueSpec("string", default="is_true", enum=tuple(OPERATORS)),
            "value": ValueSpec("string"),
            "percent": ValueSpec("number", minimum=0, description="The margin of `within`."),
            "tolerance": ValueSpec("number", minimum=0, description="The margin of `within`."),
        },
        outputs={"value": ValueSpec("string")},
        execution=Execution(timeout_ms=DAY_MS, cancellable=True),
    )

    def typed_by_field(args: Args) -> Manifest:
        sense, op = senses.get(str(args.get("field"))), OPERATORS.get(str(args.get("op")))
        if sense is None:
            return replace(manifest, outputs={})
        wanted = "number" if op and op.takes_a_number else plain_type(sense.spec)
        if sense.spec.type == "duration_ms" and not (op and op.takes == "seconds"):
            wanted = "duration_ms"
        never_absent = not isinstance(sense, AnyBodySense) or sense.spec.type == "boolean"
        required = never_absent or not (op and op.wants_absence)
        return replace(
            manifest,
            inputs={**manifest.inputs, "value": ValueSpec(wanted)},
            outputs={"value": ValueSpec(sense.spec.type, required=required)},
        )

    return Capability(
        manifest,
        check=lambda args, _: problems_of_unchecked(_test_in(args), senses),
        refine=typed_by_field,
        resumable=True,
    )


async def wait(board: SenseBoard, args: Args, context: Context) -> CapabilityResult:
    """Wait until the test passes. It never passes while the sense is unknown.

    A wait for an absence fails if the sense is unknown when that absence would have passed. If it
    went on waiting, a `race` that uses it as a watchdog would let the robot move with a dead
    sensor.
    """
    test, name, since = _test_in(args).condition(), args["field"], trio.current_time()
    sense = board.senses[name]
    if futility := futility_of(test, board.senses):
        context.log("warning", futility)
    ended, result = trio.Event(), CapabilityResult.canceled()

    def check() -> None:
        nonlocal result
        # Wait for a moment's own tick, so that the steps that follow can still test it.
        if name in board.early_moments or board.value(name) != board.tested_value(name):
            return
        if board.passes_as_rule(test, since) and not ended.is_set():
            result = _passed(board, name) if board.is_known(name) else _unknown(board, test)
            ended.set()

    with board.watching(test, check, since), context.move_on_cancel():
        # Skip a moment that is already there, or a loop would take one face many times in a tick.
        if not (is_momentary(name, sense) and board.value(name)):
            check()
        await ended.wait()
    return result


def _passed(board: SenseBoard, name: str) -> CapabilityResult:
    value = board.value(name)
    if board.senses[name].spec.type == "boolean":
        value = bool(value)
    return CapabilityResult.success() if value is None else CapabilityResult.success(value=value)


def _unknown(board: SenseBoard, test: Condition) -> CapabilityResult:
    message = f"No absence can be seen, because {board.explain([Demand(test)])}."
    details = {"senses": [test.field], "readings": board.readings_of(test)}
    return CapabilityResult("failure", error=ErrorInfo(SENSE_UNKNOWN, message, details))


def _test_in(args: Args) -> UncheckedTest:
    value = args.get("value")
    value = float(value) if type(value) is int else value
    return UncheckedTest(
        args["field"], args["op"], value, args.get("percent"), args.get("tolerance")
    )
