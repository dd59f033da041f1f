"""Files of the original RoboArc run unchanged, and what we emit fits its schemas."""

import json
import os

import jsonschema
import msgspec
import pytest
import trio

import roboarc
from roboarc.assembly import offered
from roboarc.robot.plugins import load_config, load_profile, profile_ids
from tests.helpers.support import ROOT, free_port, require_reachy2_sdk
from tests.helpers.support import roboarc as command
from tests.helpers.workflows import events_of, json_lines, sequence, step, workflow


@pytest.fixture
def conforms(shared):
    def check(name, values):
        schema = json.loads((shared / f"samples/schemas/{name}.schema.json").read_text())
        validator = jsonschema.Draft202012Validator(
            schema, format_checker=jsonschema.FormatChecker()
        )
        assert values
        for value in values:
            validator.validate(msgspec.json.decode(msgspec.json.encode(value)))

    return check


@pytest.mark.parametrize(
    ("verb", "name", "kind"),
    [
        ("run", "mock-demo", "node.finished"),
        ("simulate", "simulation-observable", "robot.pose"),
    ],
)
def test_a_sample_runs_unchanged(shared, tmp_path, verb, name, kind):
    trace = tmp_path / "trace.jsonl"
    assert (
        command(verb, shared / f"samples/workflows/{name}.json", "--trace", trace).returncode == 0
    )
    records = json_lines(trace.read_text())
    assert kind in [record["kind"] for record in records]
    assert records[-1]["data"] == {"error": None, "state": "succeeded"}


@pytest.mark.parametrize("profile_id", profile_ids())
def test_profiles_and_manifests_fit(conforms, profile_id):
    profile = load_profile(profile_id)
    if profile_id == "ros2":  # It has no capability but by its settings.
        profile, _ = load_config(profile, ROOT / "examples/profiles/ros2-nav2.toml")
    profile = offered(profile)
    conforms("robot-profile", [profile.info()])
    conforms("capability-manifest", profile.manifests)


async def test_events_and_reports_fit(conforms, autojump_clock):
    broken = workflow(sequence(step("a", "demo.nothing"), step("b", "demo.move", x=1)), version=1)
    hard = sequence(step("a", "demo.percent_action"), step("b", "demo.stuck_action"))
    async with roboarc.open_runtime() as runtime:
        conforms("validation-report", [runtime.validate(broken)])
        conforms("compatibility-report", [runtime.compatibility(broken)])
        for is_cancelled in (True, False):
            runtime.release("arm")
            run = runtime.start(workflow(hard, version=1))
            await trio.sleep(1)
            if is_cancelled:
                run.cancel()
            conforms("runtime-event", await events_of(run))


@pytest.mark.parametrize(
    ("verb", "name"),
    [
        ("simulate", "tiago-look-and-say"),
        ("simulate", "tiago-reception-greeting"),
        ("run", "reachy-observable.pose-joints"),
    ],
)
def test_a_robots_sample_runs_unchanged(shared, tmp_path, verb, name):
    require_reachy2_sdk()
    # With nothing at this port, the profile starts an endpoint of its own.
    env = os.environ | {"REACHY_HOST": "", "REACHY_PORT": str(free_port())}
    outputs = ("--trace", tmp_path / "t.jsonl", "--rerun", tmp_path / "t.rrd")
    ran = command(verb, shared / f"samples/workflows/{name}.json", *outputs, env=env)
    assert (ran.returncode, (tmp_path / "t.rrd").stat().st_size > 0) == (0, True)
