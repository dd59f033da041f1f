"""The capabilities that every profile with a body gets. They need no engine to be validated."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from roboarc.behavior.condition import FIELD_TYPES, NUMERIC_OPS, OPS, When
from roboarc.behavior.curves import CURVES
from roboarc.behavior.goto import LONGEST_S, REACH
from roboarc.behavior.library import LIBRARY
from roboarc.contracts.base import DAY_MS
from roboarc.contracts.manifest import Execution, Manifest, Progress, ValueSpec, ValueType
from roboarc.contracts.pose import AXES, CHANNEL_AXES, unit_of
from roboarc.robot.capability import Capability

Args = Mapping[str, Any]

LONGEST_PLAY_MS = 600_000
SETTLING_MS = 10_000
"""What a move's deadline allows, past its duration, for the robot to arrive and come to rest."""

ARGUMENT_OF_AXIS = {axis: axis.removeprefix("head_") for axis in AXES}
VALUE_TYPES: dict[type, ValueType] = {bool: "boolean", float: "number", str: "string"}


def _with_params_of(manifest: Manifest, key: str) -> Callable[[Args], Manifest]:
    """Adds, as inputs, the parameters of the behavior that the argument `key` names."""

    def refine(args: Args) -> Manifest:
        behavior = LIBRARY.get(str(args.get(key)))
        params = dict.fromkeys(behavior.params if behavior else (), ValueSpec("number"))
        return replace(manifest, inputs={**manifest.inputs, **params})

    return refine


def _check_play(args: Args, settings: Any) -> dict[str, str]:
    if "duration_ms" not in args and LIBRARY[args["name"]].duration is None:
        return {"duration_ms": f"{args['name']} loops, so say for how long."}
    return {}


def _check_goto(args: Args, settings: Any) -> dict[str, str]:
    if args.keys().isdisjoint(ARGUMENT_OF_AXIS.values()):
        return {
            "yaw": f"Give a target for one axis or more: {', '.join(ARGUMENT_OF_AXIS.values())}."
        }
    return {}


def _check_text(args: Args, settings: Any) -> dict[str, str]:
    return {} if args["text"].strip() else {"text": "There is nothing to say."}


def when_of(args: Args) -> When:
    value = args.get("value")
    return When(args["field"], args["op"], float(value) if type(value) is int else value)


def _typed_by_field(args: Args) -> Manifest:
    """`value`, in and out, has the type of the field, as in a rule."""
    kind = FIELD_TYPES.get(str(args.get("field")))
    if kind is None:
        return replace(_WAIT, outputs={})
    wanted = "number" if args.get("op") in NUMERIC_OPS else VALUE_TYPES[kind]
    may_be_absent = kind is not bool and args.get("op") in ("is_false", "absent_for")
    return replace(
        _WAIT,
        inputs={**_WAIT.inputs, "value": ValueSpec(wanted)},
        outputs={"value": ValueSpec(VALUE_TYPES[kind], required=not may_be_absent)},
    )


_PLAY = Manifest(
    id="behavior.play",
    title="Play a behavior",
    category="Behavior",
    description=(
        "Plays a behavior of the library, then eases back to neutral. "
        "The behavior's parameters are further inputs."
    ),
    inputs={
        "name": ValueSpec("string", required=True, enum=list(LIBRARY)),
        "duration_ms": ValueSpec(
            "duration_ms",
            description="Required for a behavior that loops.",
            minimum=1,
            maximum=LONGEST_PLAY_MS,
        ),
    },
    execution=Execution(timeout_ms=LONGEST_PLAY_MS + SETTLING_MS, cancellable=True),
    progress=Progress("stage"),
)
PLAY = Capability(
    _PLAY,
    claims={"name": {name: behavior.channels for name, behavior in LIBRARY.items()}},
    check=_check_play,
    refine=_with_params_of(_PLAY, "name"),
)

GOTO = Capability(
    Manifest(
        id="motion.goto",
        title="Move to a pose",
        category="Behavior",
        description=(
            "Moves each channel that is given a target; its other axes go to 0. "
            "It succeeds once the robot is measured there, and outputs that measurement."
        ),
        inputs={
            **{
                name: ValueSpec("number", description=unit_of(axis), minimum=-reach, maximum=reach)
                for (axis, name), reach in zip(
                    ARGUMENT_OF_AXIS.items(), REACH.values(), strict=True
                )
            },
            "duration_ms": ValueSpec(
                "duration_ms", default=1000, minimum=1, maximum=LONGEST_S * 1e3
            ),
            "interpolation": ValueSpec("string", default="minjerk", enum=list(CURVES)),
        },
        outputs={
            name: ValueSpec("number", required=True, description=unit_of(axis))
            for axis, name in ARGUMENT_OF_AXIS.items()
        },
        execution=Execution(timeout_ms=int(LONGEST_S * 1000) + SETTLING_MS, cancellable=True),
        progress=Progress("stage"),
    ),
    claims={
        ARGUMENT_OF_AXIS[axis]: [channel]
        for channel, axes in CHANNEL_AXES.items()
        for axis in AXES[axes]
    },
    check=_check_goto,
)

_DECLARE = Manifest(
    id="intent.declare",
    title="Declare a standing goal",
    category="Behavior",
    description=(
        "Keeps a behavior playing after this step, and after its run, has ended. Without a goal "
        "it clears the one that stands. The behavior's parameters are further inputs."
    ),
    inputs={"goal": ValueSpec("string", enum=list(LIBRARY))},
    execution=Execution(timeout_ms=5000),
)
DECLARE = Capability(_DECLARE, refine=_with_params_of(_DECLARE, "goal"))

_WAIT = Manifest(
    id="sense.wait",
    title="Wait for a sense",
    category="Behavior",
    description=(
        "Waits until a sense field passes a test, as in a rule. "
        "The input and the output `value` have the type of that field."
    ),
    inputs={
        "field": ValueSpec("string", required=True, enum=list(FIELD_TYPES)),
        "op": ValueSpec("string", default="is_true", enum=OPS),
        "value": ValueSpec("string"),
    },
    outputs={"value": ValueSpec("string")},
    execution=Execution(timeout_ms=DAY_MS, cancellable=True),
)
WAIT = Capability(_WAIT, check=lambda args, _: when_of(args).problems(), refine=_typed_by_field)

SAY = Capability(
    Manifest(
        id="speech.say",
        title="Say text",
        category="Speech",
        description="Says it in the log and on the dashboard, and aloud if the host has a voice.",
        inputs={"text": ValueSpec("string", required=True)},
        execution=Execution(timeout_ms=120_000, cancellable=True),
        progress=Progress("stage"),
        resources=["speech"],
    ),
    check=_check_text,
)

CAPABILITIES = (PLAY, GOTO, DECLARE, WAIT, SAY)
