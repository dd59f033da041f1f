"""Readings: what is taken, what is refused, and who sees them."""

import json
import tracemalloc

import pytest
import trio
from msgspec.structs import replace

import roboarc
from roboarc import Sense, ValueSpec
from roboarc.assembly import open_host
from roboarc.cli.flags.engine import choose_engine
from roboarc.contracts.conditions import says
from roboarc.engine.options import EngineOptions
from roboarc.senses.tracking import MAX_WAITING
from roboarc_profiles import mock
from tests.helpers.fake_robot import Script
from tests.helpers.served import serve_in_process
from tests.helpers.support import call, read_all
from tests.helpers.workflows import node, save, step, workflow
from tests.senses.robots import CHARGED, SensingRobot, guard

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
        ('"battery": 1' + "0" * 5000, "'battery'"),
        ('"doa": NaN', "'doa'"),
        (r'"face": "\ud800"', "'face'"),
        ('"face": 7', "'face'"),
    ],
    ids=lambda text: text[:20],
)
async def test_a_bad_reading_is_a_422_that_names_it_and_spoils_only_its_own_sense(bad, name):
    async with serve_in_process() as served:
        reply = await served.http.post("/senses", content=f'{{{bad}, "door_open": true}}')
        assert (reply.status_code, name in reply.text) == (422, True), reply.text
        senses = (await served.http.get("/senses")).json()["senses"]
    battery = None if name == "'battery'" else 100
    assert (senses["door_open"]["value"], senses["battery"]["value"]) == (True, battery)


@pytest.mark.parametrize("bad", ['"doa": NaN', '"doa": 7', '"doa": null, "dao": 1'])
async def test_the_engines_route_takes_the_good_readings_too(bad):
    async with serve_in_process(engine=EngineOptions()) as served:
        await served.http.post("/behavior/senses", json={"doa": 1})
        reply = await served.http.post("/behavior/senses", content=f'{{{bad}, "rms": 0.5}}')
        senses = (await served.http.get("/senses")).json()["senses"]
    assert (reply.status_code, "'doa'" in reply.text) == (422, True)
    assert (senses["rms"]["age_ms"] is None, senses["doa"]["value"]) == (False, None)


@pytest.mark.parametrize("body", [b"[]", b'{"door_open": tru', b"\xff", b"[" * 100_000], ids=len)
async def test_a_body_that_is_no_json_object_is_a_422(body):
    async with serve_in_process() as served:
        assert (await served.http.post("/senses", content=body)).status_code == 422


async def test_a_bad_reading_trips_a_guard_at_once_and_a_good_one_mends_it(autojump_clock):
    robot, charged = SensingRobot(drive=Script(work_s=5)), workflow(guard("g", CHARGED, DRIVE))
    async with robot.open() as runtime:
        run = runtime.start(charged)
        await trio.sleep(1)
        with pytest.raises(roboarc.RoboArcError, match="'battery' must be a finite number"):
            robot.site.sense(battery=float("nan"))
        assert "unknown: its last reading was refused" in (await run.result()).error.message
        assert robot["drive"].called("request_cancel") == [1]
        robot.site.sense(battery=50)
        assert (await runtime.run(charged)).state == "succeeded"


async def test_the_log_hears_of_a_flapping_sensor_once_a_minute(autojump_clock):
    async with open_host(mock.PROFILE) as host:
        for number in range(900):
            with pytest.raises(roboarc.RoboArcError):
                host.senses.report({"battery": 101 + number, f"stranger_{number}": 1})
            host.senses.report({"battery": 50})
            await trio.sleep(0.1)
        notices = read_all(host.log.notices)
    assert [b"'battery'" in each.payload for each in notices] == [True, True]


async def test_a_bad_reading_from_before_the_robot_was_open_is_in_the_log(autojump_clock):
    def open_robot(site):
        with pytest.raises(roboarc.RoboArcError):
            site.sense(battery=-1)
        return mock.PROFILE.open(site)

    async with open_host(replace(mock.PROFILE, open=open_robot)) as host:
        [notice] = read_all(host.log.notices)
    assert b"'battery'" in notice.payload


async def test_a_report_of_nothing_but_mistakes_gets_a_short_answer(autojump_clock):
    senses = {f"s{number}": Sense(ValueSpec("boolean"), None) for number in range(1000)}
    robot = SensingRobot({}, senses=senses)
    async with robot.open():
        with pytest.raises(roboarc.RoboArcError, match="996 more are bad") as raised:
            robot.site.sense(**{f"s{number}": 5 for number in range(20_000)})
    assert len(str(raised.value)) < 1000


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


async def test_a_moment_past_the_limit_is_unknown_and_the_rest_is_taken(autojump_clock):
    async with open_host(mock.PROFILE, engine=EngineOptions()) as host:
        for number in range(MAX_WAITING):
            host.senses.report({"face": f"guest {number}"})
        with pytest.raises(roboarc.RoboArcError, match="Slow down"):
            host.senses.report({"face": "Ada", "frame_available": True, "door_open": True})
        assert (host.senses.value("door_open"), host.senses.is_known("face")) == (True, False)
        await trio.sleep(6)
        host.senses.report({"frame_available": True})
        assert host.senses.state("face").absent


async def test_a_flood_of_readings_is_not_kept_and_does_not_hide_a_trip(autojump_clock):
    robot = SensingRobot(drive=Script(work_s=50))

    def flood():
        for number in range(6000):
            robot.site.sense(battery=30 + number / 100)
        return tracemalloc.get_traced_memory()[0]

    async with robot.open() as runtime:
        run = runtime.start(workflow(guard("g", CHARGED, DRIVE)))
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
