"""Rules and behaviors leave alone a robot that a person has stopped, paused or cancelled."""

from contextlib import nullcontext

import pytest
import trio
from msgspec.structs import replace

from roboarc import Robot, Stopped, open_runtime
from roboarc.assembly import open_host
from roboarc.contracts.behavior import Goto, HeadTarget, Play, Stop
from roboarc.engine.options import EngineOptions
from roboarc.store.options import StoreOptions
from roboarc_profiles import mock
from roboarc_profiles.mock import HANDLERS
from tests.bridge.hosts import MOCK, WatchedBody, open_mock, rulebook
from tests.helpers.fake_robot import FakeRobot, profile_with
from tests.helpers.workflows import save, sequence, step, wait, workflow
from tests.senses.robots import guard

DRIVE = step("drive", "demo.move", duration_ms=60_000)
LOW = 'when = { field = "battery", op = "lt", value = 20 }\n'
DOOR = 'when = { field = "door_open", op = "is_true" }\n'
CHARGE = f'[[react]]\nid = "charge"\n{LOW}cooldown_s = 0\nworkflow = "workflow.json"\n'
NOD = f'[[react]]\nid = "nod"\n{DOOR}cooldown_s = 0\nrun = "nod"\nduration_s = 60\n'
TURN = Goto(head=HeadTarget(yaw=20), duration=0.5)


@pytest.fixture
def rules(tmp_path):
    def load(text, version=3):
        save(tmp_path, DRIVE, version, id="charge")
        (tmp_path / "rules.toml").write_text(text)
        return rulebook(tmp_path / "rules.toml")

    return load


async def sense(host, seconds=0.2, **readings):
    host.senses.report(readings)
    await trio.sleep(seconds)


async def test_a_stop_all_waits_for_a_lagging_body(monkeypatch, autojump_clock):
    monkeypatch.setattr(mock, "LAG_S", 0.3)
    async with open_mock(body := WatchedBody()) as host:
        await host.engine.ask(TURN)
        await trio.sleep(0.4)
        host.runtime.stop_all()
        assert (await host.runtime.stop_verdict()).verdict == "confirmed"
        yaw = body.read().pose.head_yaw
        await trio.sleep(5)
        assert body.read().pose.head_yaw == pytest.approx(yaw, abs=0.3)
        body.command(mock.Pose(head_yaw=-20), {"head"})  # As another client would.
        await trio.sleep(0.1)
        assert [alarm.id for alarm in host.runtime.status().alarms] == ["motion:head"]


@pytest.mark.parametrize(
    ("cause", "was_driven", "verdict"),
    [
        ("person", False, "unconfirmed"),
        ("process", True, "unconfirmed"),
        ("process", False, "confirmed"),
    ],
)
async def test_a_lost_link_leaves_the_body_in_doubt(cause, was_driven, verdict, autojump_clock):
    async with open_mock(body := WatchedBody()) as host:
        if was_driven:
            await host.engine.ask(TURN)
        await trio.sleep(0.2)
        body.link_up = False
        await trio.sleep(0.1)
        host.arbiter.latch("Ada", cause)
        assert (await host.runtime.stop_verdict()).verdict == verdict


async def test_the_body_is_measured_with_no_engine_and_until_the_resume(autojump_clock):
    robot = Robot(HANDLERS, body=(body := WatchedBody()))
    async with open_runtime(replace(MOCK, open=lambda site: nullcontext(robot))) as runtime:
        runtime.stop_all()
        assert (await runtime.stop_verdict()).verdict == "confirmed"
        body.link_up = False
        await trio.sleep(3)
        assert runtime.status().verdict == "unconfirmed"


async def test_a_rule_on_an_absence_waits_for_a_presence(rules, autojump_clock):
    alone = CHARGE.replace(LOW, DOOR.replace('"is_true"', '"absent_for", value = 1'))
    async with open_mock(rules=rules(alone)) as host:
        await sense(host, 2, door_open=False)
        host.runtime.active_runs()[0].cancel()
        await host.engine.reload()
        await trio.sleep(3)
        assert not host.runtime.active_runs()
        await sense(host, door_open=True)
        await sense(host, 2, door_open=False)
        assert host.runtime.active_runs()


async def test_a_rules_queued_mission_waits_out_a_standstill(rules, autojump_clock):
    async with open_mock(rules=rules(CHARGE + "queue = true\n", version=2)) as host:
        host.runtime.start(workflow(step("first", "demo.move", duration_ms=1000), version=2))
        await sense(host, battery=10)
        (paused := host.runtime.start(workflow(wait("think", 60_000), version=2))).pause()
        await trio.sleep(3)
        charge = host.runtime.list_runs()[1]
        assert charge.state == "queued"
        paused.continue_()
        assert charge.state == "running"


@pytest.mark.parametrize("timer", ["cooldown_s = 60", "hysteresis = 60"])
async def test_no_timer_holds_back_an_inhibit_rule(timer, rules, autojump_clock):
    inhibit = f'[[inhibit]]\nid = "door"\n{DOOR}{timer}\ncancel = ["test"]\ndisable = ["nod"]\n'
    async with open_mock(rules=rules(inhibit)) as host:
        for _ in range(2):
            run = host.runtime.start(workflow(DRIVE))
            await host.engine.ask(Play(name="nod", duration=60))
            await sense(host, 0.5, door_open=True)
            assert (run.state, host.engine.core.active.playing) == ("canceled", [])
            await sense(host, door_open=False)


@pytest.mark.parametrize("how", ["cancel", "stop-all"])
async def test_a_rule_waits_for_its_condition_to_clear_after_a_cancel(how, rules, autojump_clock):
    async with open_mock(rules=rules(CHARGE)) as host:
        await sense(host, battery=10)
        if how == "cancel":
            host.runtime.active_runs()[0].cancel()
        else:
            host.runtime.stop_all()
            host.runtime.resume()
        await host.engine.reload()
        await sense(host, 2, battery=None)  # Unknown is not clear.
        await sense(host, 2, battery=10)
        assert not host.runtime.active_runs()
        await sense(host, battery=50)
        await sense(host, battery=10)
        assert host.runtime.active_runs()


@pytest.mark.parametrize("cancelled", [True, False], ids=["by a person", "only by the exit"])
async def test_a_rule_goes_on_waiting_in_the_next_host(cancelled, rules, tmp_path, autojump_clock):
    options = {"store": StoreOptions(path=tmp_path / "robot.db")}
    options["engine"] = EngineOptions(rules=rules(CHARGE.replace("20", "101")))
    async with open_host(MOCK, **options) as host:
        await trio.sleep(0.2)
        if cancelled:
            host.runtime.active_runs()[0].cancel()
    async with open_host(MOCK, **options) as host:
        await trio.sleep(2)
        assert bool(host.runtime.active_runs()) != cancelled


async def test_a_rule_starts_again_what_an_inhibit_rule_cancelled(rules, autojump_clock):
    inhibit = f'[[inhibit]]\nid = "door"\n{DOOR}cancel = ["charge"]\n'
    async with open_mock(rules=rules(CHARGE + inhibit)) as host:
        await sense(host, battery=10, door_open=False)
        await sense(host, 1, door_open=True)
        await sense(host, door_open=False)
        assert [run.state for run in host.runtime.list_runs()] == ["canceled", "running"]


async def test_a_rule_does_not_play_again_what_a_person_stopped(rules, autojump_clock):
    async with open_mock(rules=rules(NOD)) as host:
        await sense(host, door_open=True)
        assert (await host.engine.ask(Stop(target="all")))["stopped"]
        await trio.sleep(2)
        assert not host.engine.core.active.playing


async def test_rules_and_behaviors_stand_still_in_a_pause(rules, autojump_clock):
    async with open_mock(body := WatchedBody(), rules=rules(CHARGE + NOD), alive=True) as host:
        run = host.runtime.start(workflow(wait("think", 60_000)))
        await trio.sleep(1)
        run.pause("Ada")
        body.sent.clear()
        await sense(host, 2, battery=10, door_open=True)
        assert "paused by Ada" in (await host.engine.ask(TURN))["error"]
        assert (body.sent, host.runtime.list_runs()) == ([], [run])
        run.continue_()
        await trio.sleep(0.2)
        assert (bool(body.sent), len(host.runtime.list_runs())) == (True, 2)


@pytest.mark.parametrize("word", ["resume", "start"])
async def test_a_pause_outlasts_its_run_and_its_host(word, rules, tmp_path, autojump_clock):
    options = {"store": StoreOptions(path=tmp_path / "robot.db")}
    options["engine"] = EngineOptions(rules=rules(CHARGE))
    async with open_host(MOCK, **options) as host:
        host.runtime.start(workflow(DRIVE)).pause("Ada")
    async with open_host(MOCK, **options) as host:
        await sense(host, 2, battery=10)
        assert "paused by Ada" in host.runtime.status().standstill
        assert not host.runtime.list_runs()
        host.runtime.resume() if word == "resume" else host.runtime.start(workflow(wait("w", 0)))
        await trio.sleep(0.2)
        assert [run.workflow.id for run in host.runtime.active_runs()] == ["charge"]


@pytest.mark.parametrize("trips", [True, False])
async def test_a_goal_ends_with_any_guard_that_trips_around_it(trips, autojump_clock):
    charged = {"field": "battery", "op": "gt", "value": 20}
    inner = guard("inner", charged, step("goal", "intent.declare", goal="nod"))
    root = guard("outer", {"field": "door_open", "op": "is_false"}, sequence(inner, wait("w", 900)))
    async with open_mock(body := WatchedBody()) as host:
        host.senses.report({"battery": 80, "door_open": False})
        run = host.runtime.start(workflow(root))
        await trio.sleep(0.5 if trips else 1)
        host.senses.report({"door_open": True})
        body.sent.clear()
        await trio.sleep(1)
        ended = run.outcome.error.code if run.outcome.error else run.state
    assert (ended, bool(body.sent)) == (("guard_tripped", False) if trips else ("succeeded", True))


async def test_an_engine_with_rules_leaves_a_revoked_goal_where_it_is(rules, autojump_clock):
    swaying = sequence(step("goal", "intent.declare", goal="antenna-sway"), wait("w", 9000))
    async with open_mock(body := WatchedBody(), rules=rules(CHARGE)) as host:
        await sense(host, door_open=False)
        host.runtime.start(workflow(guard("g", {"field": "door_open", "op": "is_false"}, swaying)))
        await trio.sleep(0.75)
        assert any("antennas" in channels for _, channels in body.sent)
        host.senses.report({"door_open": True})
        body.sent.clear()
        await trio.sleep(1)
        assert not any("antennas" in channels for _, channels in body.sent)
        await host.engine.ask(Play(name="antenna-sway", duration=0.75))
        await trio.sleep(3)
        assert body.read().pose.antenna_left == pytest.approx(0, abs=0.3)


async def test_a_resume_that_a_stop_overtook_lifts_nothing_in_the_next_host(
    tmp_path, autojump_clock
):
    store = StoreOptions(path=tmp_path / "robot.db")
    async with open_host(MOCK, store=store) as host:
        seen = host.runtime.status().ts
        host.runtime.start(workflow(DRIVE)).pause("Ada")
        await trio.sleep(1)
    async with open_host(MOCK, store=store) as host:
        with pytest.raises(Stopped, match="before the latest stop"):
            host.runtime.resume(seen=seen)
        host.runtime.resume(seen=host.runtime.status().ts)
        assert host.runtime.status().standstill is None


async def test_a_stop_all_reaches_the_robot_while_the_host_eases_to_neutral(autojump_clock):
    robot, body, verdicts = FakeRobot(), WatchedBody(), []
    handlers = robot.handlers()
    profile = profile_with(
        handlers, has_body=True, open=lambda _: nullcontext(Robot(handlers, body))
    )

    async def stop_meanwhile(runtime):
        await trio.sleep(0.1)
        runtime.stop_all()
        verdicts.append(await runtime.stop_verdict())

    async with trio.open_nursery() as nursery, open_host(profile, engine=EngineOptions()) as host:
        robot.runtime = host.runtime
        await host.engine.ask(Play(name="gaze-hold"))
        await trio.sleep(2)
        nursery.start_soon(stop_meanwhile, host.runtime)
    assert robot.called_by_stop_alls == ["stop.arm", "stop.base", "stop.head"]
    assert [status.verdict for status in verdicts] == ["confirmed"]


async def test_no_rule_moves_the_robot_on_a_sense_that_is_unknown(rules, autojump_clock):
    inhibit = f'[[inhibit]]\nid = "door"\n{DOOR}cancel = ["charge"]\n'
    alone = NOD.replace('"is_true"', '"absent_for", value = 1')
    async with open_mock(rules=rules(CHARGE + inhibit + alone)) as host:
        await sense(host, battery=10, door_open=False)
        await sense(host, 5, door_open=None)
        assert [run.state for run in host.runtime.list_runs()] == ["canceled"]
        assert not host.engine.core.active.playing
