"""A profile whose capabilities and senses come from its settings."""

from contextlib import asynccontextmanager

import pytest
from msgspec import Struct
from msgspec.structs import replace

import roboarc
from roboarc import Capability, CapabilityResult, Manifest, Profile, RoboArcError, Robot, Sense
from roboarc.robot.plugins import load_config
from tests.helpers.workflows import step, workflow


class Lamps(Struct):
    names: tuple[str, ...] = ("desk",)


async def light(args, context):
    return CapabilityResult.success()


def derive(settings):
    if not settings.names:
        raise RoboArcError("name a lamp")
    lamps = [Capability(Manifest(id=f"{n}.on", title=n, category="Lamp")) for n in settings.names]

    @asynccontextmanager
    async def open_lamps(site):
        yield Robot(dict.fromkeys(lamps, light))

    lit = Sense(roboarc.ValueSpec("boolean"), max_age_ms=1000)
    senses = {f"{name}_lit": lit for name in settings.names}
    return replace(LAMPS, capabilities=lamps, senses=senses, open=open_lamps)


LAMPS = Profile(
    id="lamps", title="L", adapter="l", capabilities=[], open=None, settings=Lamps, derive=derive
)


@pytest.mark.parametrize(("settings", "lamp"), [(None, "desk"), (Lamps(("hall",)), "hall")])
async def test_a_runtime_has_what_its_settings_give(settings, lamp):
    async with roboarc.open_runtime(LAMPS, settings=settings) as runtime:
        assert list(runtime.profile.senses) == [f"{lamp}_lit"]
        assert (await runtime.run(workflow(step("on", f"{lamp}.on")))).state == "succeeded"
        assert not runtime.validate(workflow(step("on", "attic.on"))).valid


def test_a_refusal_names_the_file(tmp_path):
    (path := tmp_path / "lamps.toml").write_text("names = []")
    with pytest.raises(RoboArcError, match=r"lamps\.toml: name a lamp"):
        load_config(LAMPS, path)
