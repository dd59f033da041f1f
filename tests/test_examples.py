"""The demos, and the examples that need no robot. The others are run beside their robot's tests."""

import importlib
import runpy
import subprocess
import sys

import pytest

import roboarc
from roboarc.support.clock import run_virtual
from roboarc.workflow.files import bundled
from tests.helpers.served import environment
from tests.helpers.support import ROOT, eventually, require_module

ENDINGS = {
    "mock-demo": "succeeded",
    "greet": "succeeded",
    "patrol": "succeeded",
    "delivery": "succeeded",
    "simulation-observable": "succeeded",
    "stuck-arm": "failed",
}


@pytest.mark.parametrize("name", ENDINGS)
async def test_a_workflow_ends_as_it_is_meant_to(name, autojump_clock):
    workflow = roboarc.load_workflow(bundled()[name])
    async with roboarc.open_runtime(workflow.profile_id or "mock") as runtime:
        assert (await runtime.run(workflow)).state == ENDINGS[name]


def test_the_scripted_demo_shows_all_three_ends(capsys):
    run_virtual(runpy.run_path(ROOT / "examples/demo.py")["main"])
    shown = capsys.readouterr().out
    ends = [line.split()[-1] for line in shown.splitlines() if "the run" in line]
    assert [end for end in ends if roboarc.State(end).terminal] == [
        "succeeded",
        "canceled",
        "failed",
    ]
    assert "Stop NOT confirmed" in shown


async def test_the_weighing_loop_gives_its_24_weights(autojump_clock):
    async with roboarc.open_runtime("mock") as runtime:
        result = await runtime.run(roboarc.load_workflow(bundled()["weigh-vials"]))
    assert (result.state, len(set(result.output["grams"]))) == ("succeeded", 24)


async def test_a_stop_all_brakes_a_turntable_that_another_program_turns(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/turntable")
    plugin = importlib.import_module("turntable_profile")
    table = plugin.Turntable(90)
    monkeypatch.setattr(plugin, "Turntable", lambda speed: table)
    table.turn_to(100_000)
    async with roboarc.open_runtime(plugin.PROFILE, cleanup_ms=30_000) as runtime:
        runtime.stop_all()
        assert ((await runtime.stop_verdict()).verdict, table.is_turning()) == ("confirmed", False)
        table.turn_to(100_000)
        await eventually(lambda: runtime.status().verdict != "confirmed")
        runtime.stop_all()  # Or the host's exit would wait out the whole cleanup deadline.


def test_make_demo_shows_a_round_that_makes_way_and_goes_on(tmp_path):
    require_module("mujoco")
    command = [sys.executable, ROOT / "examples/mission/demo.py"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    told = []
    with subprocess.Popen(command, env=environment(TMPDIR=str(tmp_path)), **pipes) as demo:
        for line in demo.stdout:
            told.append(line.strip())
            if len(told) > 1 and "goes on" in told[-2]:
                break  # The rest of the round would take half a minute.
        demo.kill()  # Its host exits with it.
    assert told[-5:-1] == [
        "The round has stopped, and makes way for an urgent job.",
        "Driving to mailroom",
        "The urgent job is done.",
        "The round goes on from its checkpoint.",
    ]
    assert told[-1].startswith("Driving to ")
