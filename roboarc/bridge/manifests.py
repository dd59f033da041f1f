"""The capabilities that every profile with a body gets. Validating them needs no running engine."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from roboarc.contracts.behavior import AXES, CHANNEL_AXES, unit_of
from roboarc.contracts.manifest import Execution, Manifest, Progress, ValueSpec
from roboarc.engine.catalog import LIBRARY
from roboarc.engine.goto import LONGEST_S, REACH
from roboarc.engine.targets import CURVES
from roboarc.robot.profile import Capability

Args = Mapping[str, Any]

LONGEST_PLAY_MS = 600_000
SETTLING_MS = 10_000
"""The time that a move has, after its duration, to arrive and come to rest."""

ARGUMENT_OF_AXIS = {axis: axis.removeprefix("head_") for axis in AXES}


def _with_params_of(manifest: Manifest, key: str) -> Callable[[Args], Manifest]:
    """Return a `refine` that adds the parameters of the behavior named by `key` as inputs."""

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
                name: ValueSpec(
                    "number", description=f"In {unit_of(axis)}.", minimum=-reach, maximum=reach
                )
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
            name: ValueSpec("number", required=True, description=f"In {unit_of(axis)}.")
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
    resumable=True,
    check=_check_goto,
)

_DECLARE = Manifest(
    id="intent.declare",
    title="Declare a standing goal",
    category="Behavior",
    description=(
        "Keeps a behavior playing after this step, and after its run, has ended. Without a goal "
        "it clears the one that stands. The behavior's parameters are further inputs. The goal "
        "ends if a guard around the step trips, or if the run's cleanups are cut short."
    ),
    inputs={"goal": ValueSpec("string", enum=list(LIBRARY))},
    execution=Execution(timeout_ms=5000),
)
DECLARE = Capability(_DECLARE, refine=_with_params_of(_DECLARE, "goal"))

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

CAPABILITIES = (PLAY, GOTO, DECLARE, SAY)
