"""capabilities.md: what the bundled robots can do and sense, from their profiles."""

from collections.abc import Iterator, Mapping

from roboarc import Capability, Profile, ValueSpec
from roboarc.bridge.manifests import CAPABILITIES
from roboarc.bridge.sense_wait import wait_capability
from roboarc.contracts.durations import in_words
from roboarc.contracts.senses import Sense, SenseReport
from roboarc.engine.catalog import LIBRARY
from roboarc.robot.plugins import load_profile, with_settings

from .markdown import GENERATED, names, number, table
from .source import described, docstring
from .structs import literal, returned_keys, span

_ORDER = ("mock", "ros2", "tiago-sim", "deterministic-simulation", "reachy2-sim", "reachy-mini")
BUNDLED = [load_profile(each) for each in _ORDER]
WITH_NAV2 = {"nav2": {"docks": ["DOCK", "OTHER_DOCK"]}}


def page() -> Iterator[str]:
    yield "# Capabilities and senses"
    yield (
        "This is what each bundled robot can do and sense. `roboarc capabilities` lists the same"
        f" for your own robot and its settings. {GENERATED}"
    )
    yield "## Every robot that has a sense"
    yield from _capability(wait_capability({"SENSE": Sense(ValueSpec("string"), None)}))
    for profile in BUNDLED:
        if profile.id == "ros2":
            yield "## The profile `ros2`, with `[nav2]`"
            yield from _profile(with_settings(profile, WITH_NAV2)[0])
        else:
            yield f"## The profile `{profile.id}`"
            yield from _profile(profile)
    yield "## Every robot that has a body"
    yield "A body is the part of a robot that [the behavior engine](../robots/behavior.md) moves."
    for capability in CAPABILITIES:
        yield from _capability(capability)
    yield "### The senses of a body"
    yield docstring(SenseReport)
    yield returned_keys(SenseReport, repr).replace(", or null |", " |")
    yield "### Behaviors"
    yield "Their parameters are in degrees, millimetres and seconds."
    yield table(["behavior", "description", "moves", "lasts", "class", "parameters"], _behaviors())


def _profile(profile: Profile) -> Iterator[str]:
    if profile.has_body:
        yield "It also has [what a body adds](#every-robot-that-has-a-body), such as `speech.say`."
    rows = (
        (
            f"`{name}`",
            _type(sense.spec),
            in_words(sense.max_age_ms) if sense.max_age_ms else "never",
            described(f"the sense {name!r} of {profile.id}", sense.spec.description),
        )
        for name, sense in profile.senses.items()
    )
    yield table(["sense", "type", "unknown after", "description"], rows)
    for capability in profile.capabilities:
        yield from _capability(capability)


def _capability(capability: Capability) -> Iterator[str]:
    manifest = capability.manifest
    yield f"### {manifest.id}"
    yield described(manifest.id, manifest.description)
    yield " ".join(_facts(capability))
    yield "\n".join([*_values("Input", manifest.inputs), *_values("Output", manifest.outputs)])


def _facts(capability: Capability) -> Iterator[str]:
    manifest = capability.manifest
    if manifest.resources:
        yield f"It {'stops' if capability.stops else 'holds'} {names(manifest.resources)}."
    if claimed := [it for it in capability.all_resources if it not in manifest.resources]:
        yield f"Its arguments decide whether it holds {names(claimed)}."
    if not capability.stops:
        yield f"It {'can' if manifest.execution.cancellable else 'cannot'} be cancelled."
    if capability.resumable:
        yield "It is resumable."
    yield f"Its deadline is {in_words(manifest.execution.timeout_ms)}."


def _values(head: str, specs: Mapping[str, ValueSpec]) -> Iterator[str]:
    for name, spec in specs.items():
        words = f"- {head} `{name}`: {_type(spec)}"
        if spec.default is not None:
            words += f", by default `{literal(spec.default)}`"
        elif not spec.required:
            words += ", optional"
        yield f"{words}. {spec.description or ''}".strip()


def _type(spec: ValueSpec) -> str:
    return names(spec.enum, "or") if spec.enum else spec.type + span(spec.minimum, spec.maximum)


def _behaviors() -> Iterator[tuple[str, ...]]:
    for name, it in LIBRARY.items():
        lasts = f"{number(it.duration)} s" if it.duration else "loops"
        params = ", ".join(f"`{key}` {number(value)}" for key, value in it.params.items())
        yield (
            f"`{name}`",
            f"{described(name, it.summary)}.",
            names(it.channels),
            lasts,
            it.priority,
            params,
        )
