"""Readings: what is taken, what is refused, and who sees them."""

import json
import tracemalloc

import pytest
import trio

import roboarc
from roboarc import Sense, ValueSpec
from roboarc.behavior.engine.options import EngineOptions
from roboarc.cli.flags.engine_options import choose_engine
from roboarc.opening import open_host
from roboarc.sensing.backlog import MAX_WAITING
from roboarc.sensing.words import says
from roboarc_profiles import mock
from tests.fake_robot import Script
from tests.sensing.robots import CHARGED, SensingRobot, guard
from tests.served import serve_in_process
from tests.support import call
from tests.workflows import node, save, step, workflow

DRIVE = step("drive", "move.base", timeout_ms=60_000)


@pytest.mark.parametrize(
    ("bad", "name"),
    [
        ('"batery": 5', "'batery'"),
        ('"battery": "low"', "'battery'"),
        ('"battery": true', "'battery'"),
        ('"battery": [5]', "'battery'"),
        ('"battery": 101', "'battery'"),
        ('"battery": NaN', "'battery'"),
        ('"battery": -Infinity', "'battery'"),
        ('"battery": 1e999', "'battery'"),
        ('"battery": 1' + "0" * 400, "'battery'"),
        ('"doa": NaN', "'doa'"),
        ('"face": 7', "'face'"),
    ],
    ids=lambda text: text[:20],
)
async def test_a_bad_reading_is_a_422_that_names_it_and_changes_nothing(bad, name):
    async with serve_in_process() as served:
        reply = await served.http.post("/senses", content=f'{{"door_open": true, {bad}}}')
        assert (reply.status_code, name in reply.text) == (422, True), reply.text
        senses = (await served.http.get("/senses")).json()["senses"]
    assert (senses["door_open"]["value"], senses["battery"]["value"]) == (False, 100)


async def test_a_profiles_own_nan_is_refused_too():
    robot = SensingRobot()
    async with robot.open():
        with pytest.raises(roboarc.RoboArcError, match="'battery'"):
            robot.site.sense(battery=float("nan"))


@pytest.mark.parametrize(
    ("text", "phrase", "heard"),
    [
        ("Stop.", "stop", True),
        ("Please, STOP now!", "stop now", True),
        ("now stop", "stop now", False),
        ("unstoppable", "stop", False),
        ("Arre\u0302te !", "arr\u00eate", True),
        ("请停下", "停下", True),
    ],
)
def test_says_compares_words(text, phrase, heard):
    assert says(text, phrase) == heard


async def test_two_faces_within_one_tick_are_both_seen(autojump_clock):
    meet = step("meet", "sense.wait", field="face")
    async with open_host(mock.PROFILE, engine=EngineOptions()) as host:
        run = host.runtime.start(workflow(node("twice", "repeat", count=2, child=meet)))
        await trio.sleep(0.505)
        host.senses.report({"face": "Ada"})
        host.senses.report({"face": "Bo"})
        with trio.fail_after(1):
            ends = [e async for e in run.stream() if e.type == "node.finished"]
    assert [end.data["output"] for end in ends[:2]] == [{"value": "Ada"}, {"value": "Bo"}]


async def test_moments_past_the_limit_are_refused_and_a_lasting_reading_is_not(autojump_clock):
    async with open_host(mock.PROFILE, engine=EngineOptions()) as host:
        for number in range(MAX_WAITING):
            host.senses.report({"face": f"guest {number}"})
        with pytest.raises(roboarc.RoboArcError, match="Slow down"):
            host.senses.report({"face": "one more"})
        host.senses.report({"door_open": True})
        assert host.senses.value("door_open") is True


async def test_a_flood_of_readings_is_not_kept_and_does_not_hide_a_trip(autojump_clock):
    robot = SensingRobot(drive=Script(work_s=50))

    def flood():
        for number in range(6000):
            robot.site.sense(battery=30 + number / 100)
        return tracemalloc.get_traced_memory()[0]

    async with robot.open() as runtime:
        run = runtime.start(workflow(guard("g", CHARGED, DRIVE), version=3))
        await trio.sleep(1)
        tracemalloc.start()
        try:
            before, after = flood(), flood()
        finally:
            tracemalloc.stop()
        assert (after - before < 20_000, run.last_seq) == (True, 3)
        robot.site.sense(battery=5)
        flood()
        assert (await run.result()).error.code == "guard_tripped"


async def test_rules_start_and_cancel_workflows_on_a_robot_with_no_body(tmp_path, autojump_clock):
    robot = SensingRobot(
        {"celsius": 0},
        senses={"celsius": Sense(ValueSpec("number"), None)},
        drive=Script(work_s=50),
    )
    save(tmp_path, DRIVE)
    (rules := tmp_path / "rules.toml").write_text(
        """
        [[react]]
        id = "cold"
        when = { field = "celsius", op = "lt", value = -5 }
        workflow = "workflow.json"
        [[inhibit]]
        id = "frozen"
        when = { field = "celsius", op = "lt", value = -20 }
        cancel = ["test"]
        """
    )
    engine = choose_engine(robot.profile, robot.profile.settings(), rules, False, False)
    async with open_host(robot.profile, engine=engine) as host:
        robot.runtime = host.runtime
        for celsius in (-4, -6, -21):
            robot.site.sense(celsius=celsius)
            await trio.sleep(1)
        assert [run.state for run in host.runtime.list_runs()] == ["canceled"]
    assert robot["drive"].called("request_cancel") == [pytest.approx(1, abs=0.05)]


def test_a_rule_or_a_wait_that_can_never_match_loads_with_a_warning(tmp_path):
    (rules := tmp_path / "rules.toml").write_text(
        '[[inhibit]]\nid = "ajar"\nwhen = { field = "door_open", op = "eq", value = "true" }\n'
        'disable = ["nod"]\n'
    )
    checked = call("behavior", "rules", "check", rules)
    assert (checked.exit_code, "warning: rule 'ajar'" in checked.stderr) == (0, True)
    checked = call(
        "validate", save(tmp_path, step("w", "sense.wait", field="face", op="gt", value=0))
    )
    codes = [issue["code"] for issue in json.loads(checked.stdout)["issues"]]
    assert (checked.exit_code, codes) == (0, ["futile_wait"])
