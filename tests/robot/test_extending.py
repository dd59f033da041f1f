from contextlib import nullcontext

import pytest
from msgspec.structs import replace

import roboarc
from roboarc import CapabilityResult, RoboArcError, Robot, Sense, ValueSpec, extend_profile
from roboarc.robot.plugins import load_profile
from roboarc.workflow.files import bundled
from tests.helpers.fake_robot import capability, profile_with
from tests.helpers.workflows import node, sequence, step, workflow

TRAY = capability("tray.open", ["tray"])
LOADED = {"loaded": Sense(ValueSpec("boolean"), None)}


async def open_tray(args, context):
    return CapabilityResult.success()


def with_tray(base, **more):
    def opened(site):
        site.sense(loaded=True)
        return nullcontext(Robot({TRAY: open_tray}))

    added = {"capabilities": [TRAY], "senses": LOADED, "virtual_time": True, **more}
    return extend_profile(base, id="waiter", title="With a tray", open=opened, **added)


async def test_it_runs_the_bases_workflows_and_its_own(autojump_clock):
    both = sequence(step("go", "demo.move"), step("serve", "tray.open"))
    guarded = node("guard", "guard", child=both, **{"while": {"field": "loaded", "op": "is_true"}})
    theirs = replace(roboarc.load_workflow(bundled()["greet"]), profile_id="mock")
    async with roboarc.open_runtime(with_tray("mock")) as runtime:
        for each in (theirs, workflow(guarded, profile_id="waiter")):
            assert (await runtime.run(each)).state == "succeeded"


async def test_it_keeps_what_the_base_derives_from_its_settings(autojump_clock):
    mock = load_profile("mock")
    bare = replace(mock, capabilities=[], derive=lambda settings: mock)
    async with roboarc.open_runtime(with_tray(bare)) as runtime:
        both = workflow(sequence(step("go", "demo.move"), step("serve", "tray.open")))
        assert (await runtime.run(both)).state == "succeeded"


async def test_it_is_the_same_robot_to_the_store(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    named = replace(load_profile("mock"), robot_name=lambda settings: "robot-1")
    async with roboarc.open_runtime(named):
        with pytest.raises(RoboArcError, match="mock-robot-1"):
            async with roboarc.open_runtime(with_tray(named)):
                pass


def test_it_replaces_nothing_of_the_base():
    with pytest.raises(ValueError, match="has the sense 'battery' already"):
        with_tray("mock", senses={"battery": Sense(ValueSpec("number"), None)})
    with pytest.raises(ValueError, match="lists a capability twice"):
        with_tray("mock", capabilities=[capability("demo.move", [])])


async def test_settings_may_be_a_dict(autojump_clock):
    door = {"id": "door", "require": {"field": "door_open", "op": "is_true"}}
    async with roboarc.open_runtime("mock", settings={"interlocks": [door]}) as runtime:
        assert runtime.resources().stopped
    for profile, settings, words in [
        ("mock", {"interlock": [door]}, "Did you mean 'interlocks'"),
        ("tiago-sim", {"battery_percent": "full"}, "battery_percent"),
    ]:
        with pytest.raises(RoboArcError, match=words):
            async with roboarc.open_runtime(profile, settings=settings):
                pass


async def test_a_profile_that_declares_no_settings_is_handed_the_dict():
    seen = []

    def opened(site):
        seen.append(site.settings)
        return nullcontext(Robot({}))

    async with roboarc.open_runtime(replace(profile_with({}), open=opened), settings={"port": 5}):
        assert seen == [{"port": 5}]


@pytest.mark.parametrize(
    ("base", "says_so", "words"),
    [
        ("mock", False, "each `extend_profile` says `virtual_time=True`"),
        ("reachy-mini", False, "only if 'reachy-mini' can"),
        ("reachy-mini", True, "only if 'reachy-mini' can"),
    ],
)
async def test_a_refusal_to_simulate_names_its_cause(base, says_so, words, autojump_clock):
    with pytest.raises(RoboArcError, match=words):
        async with roboarc.open_runtime(with_tray(base, virtual_time=says_so)):
            pass
