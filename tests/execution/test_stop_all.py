"""A stop-all reaches the robot itself, and has one verdict."""

from contextlib import asynccontextmanager, nullcontext

import pytest
import trio
from msgspec.structs import replace

import roboarc
from roboarc import Capability, CapabilityResult, Interlock, Sense, ValueSpec, from_blocking
from roboarc.assembly import open_host
from tests.bridge.hosts import entries
from tests.helpers.fake_robot import (
    CAPABILITIES,
    NEVER,
    FakeRobot,
    Script,
    capability,
    profile_with,
)
from tests.helpers.support import call
from tests.helpers.workflows import (
    cancel_after,
    ensure,
    quarantined,
    sequence,
    step,
    wait,
    workflow,
)
from tests.senses.robots import DOOR_SHUT, SensingRobot
from tests.store.crashing import as_if_killed

DRIVE = workflow(step("drive", "move.base"))
STUCK = Script(work_s=NEVER, stop_s=NEVER)
STOPS = ["stop.arm", "stop.base", "stop.head"]


def without_stops(robot):
    robot.profile = replace(robot.profile, capabilities=[c for c in CAPABILITIES if not c.stops])
    return robot


def with_rest_sensor(moving=False):
    senses = {"base_moving": Sense(ValueSpec("boolean"), max_age_ms=10_000)}
    robot = SensingRobot({"base_moving": moving}, senses=senses)
    robot.profile = replace(robot.profile, rest_sensors={"base": "base_moving"})
    return robot


async def stop(runtime, by="Ada"):
    runtime.stop_all(by)
    return await runtime.stop_verdict()


async def test_it_is_requested_until_the_runs_and_the_stop_capabilities_end(autojump_clock):
    robot = FakeRobot(drive=Script(work_s=9), **{"stop.arm": Script(work_s=3)})
    async with robot.open() as runtime:
        runtime.start(DRIVE)
        await trio.sleep(1)
        assert runtime.status().verdict is None
        runtime.stop_all("Ada")
        assert runtime.status().verdict == "requested"
        status = await runtime.stop_verdict()
        assert (status.verdict, trio.current_time()) == ("confirmed", 4)
        assert (status.causes, status.alarms) == (["Asked for by Ada."], [])
        assert len(runtime.list_runs()) == 1
    assert robot.called_by_stop_alls == STOPS


@pytest.mark.parametrize(("cause", "called"), [("interlock", STOPS), ("process", [])])
async def test_a_hosts_own_exit_stops_only_what_it_started(cause, called, autojump_clock):
    robot = FakeRobot()
    async with open_host(robot.profile) as host:
        host.arbiter.latch("something", cause)
    assert robot.called_by_stop_alls == called


async def test_a_stop_capability_that_needs_an_argument_is_not_called(autojump_clock):
    calls = []

    async def brake(args, context):
        calls.append(args)
        return CapabilityResult.success()

    def braking(name, **spec):
        manifest = replace(capability(name, ["base"]).manifest, inputs={"g": ValueSpec(**spec)})
        return Capability(manifest, stops=True)

    needy, easy = braking("a", type="number", required=True), braking("b", type="number", default=2)
    async with roboarc.open_runtime(profile_with({needy: brake, easy: brake})) as runtime:
        await stop(runtime)
    assert calls == [{"g": 2}]


@pytest.mark.parametrize("after_s", [0.5, 5], ids=["still stopping", "in quarantine"])
async def test_work_whose_stop_raised_is_asked_again(after_s, autojump_clock):
    asked = []

    def halt(goal):
        asked.append(trio.current_time())
        if len(asked) == 1:
            raise ConnectionError("the line was busy")

    def poll(goal):
        is_still = len(asked) > 1 and trio.current_time() > asked[1] + 0.5
        return CapabilityResult.canceled() if is_still else None

    drive = from_blocking(start=lambda args: None, poll=poll, stop=halt)
    async with roboarc.open_runtime(profile_with({CAPABILITIES[2]: drive})) as runtime:
        run = runtime.start(DRIVE)
        await trio.sleep(1)
        run.cancel()
        await trio.sleep(after_s)
        assert (await stop(runtime)).verdict == "confirmed"
        assert (asked, quarantined(runtime)) == ([1, 1 + after_s], [])


async def test_work_that_ignores_the_stop_all_is_asked_again_as_it_is_given_up(autojump_clock):
    robot = without_stops(FakeRobot(drive=STUCK))
    async with robot.open() as runtime:
        runtime.start(DRIVE)
        await trio.sleep(1)
        status = await stop(runtime)
    assert robot["drive"].called("request_cancel") == [1, 3]
    assert (status.verdict, [alarm.release for alarm in status.alarms]) == ("unconfirmed", ["base"])


async def test_its_stop_capability_brakes_a_quarantined_base(autojump_clock):
    robot = FakeRobot(drive=STUCK)
    async with robot.open() as runtime:
        await cancel_after(1, runtime.start(DRIVE))
        assert [alarm.id for alarm in runtime.status().alarms] == ["quarantine:base"]
        assert (await stop(runtime)).verdict == "confirmed"
        assert not robot["drive"].may_be_moving


async def test_a_goal_that_lands_after_the_stop_is_stopped_too(autojump_clock):
    robot = FakeRobot(drive=Script(start_s=20, work_s=NEVER, stop_s=NEVER))
    async with robot.open() as runtime:
        runtime.start(DRIVE)
        await trio.sleep(1)
        assert (await stop(runtime)).verdict == "unconfirmed"
        runtime.release("base")
        assert (await stop(runtime)).verdict == "released"  # No stop has reached that goal.
        await trio.sleep(30)
        assert not robot["drive"].may_be_moving
        assert runtime.status().verdict == "confirmed"


@pytest.mark.parametrize("script", [Script(ends_as="failure"), STUCK], ids=["fails", "hangs"])
async def test_a_stop_capability_that_does_not_succeed_is_an_alarm(script, autojump_clock):
    async with FakeRobot(**{"stop.arm": script}).open() as runtime:
        status = await stop(runtime)
    assert (status.verdict, [alarm.release for alarm in status.alarms]) == ("unconfirmed", ["arm"])


async def test_a_run_that_starts_after_a_quick_resume_waits_for_the_stop(autojump_clock):
    robot = FakeRobot()
    async with robot.open() as runtime:
        runtime.stop_all()
        runtime.resume()
        assert (await runtime.run(DRIVE)).state == "succeeded"
    assert robot["drive"].began_at == robot["stop.base"].ends_at


async def test_a_step_with_no_resource_stays_unconfirmed_until_it_is_released(
    tmp_path, autojump_clock
):
    store = tmp_path / "robot.db"
    async with FakeRobot(hum=STUCK).open(store=store) as runtime:
        await cancel_after(1, runtime.start(workflow(step("hum", "think"))))
    async with FakeRobot().open(store=store) as runtime:
        status = await stop(runtime)
        assert (status.verdict, status.alarms[0].release) == ("unconfirmed", "robot")
        assert runtime.release("robot", "Grace")
    async with FakeRobot().open(store=store) as runtime:
        status = await runtime.stop_verdict()
    assert (status.verdict, status.alarms) == ("released", [])
    assert "Grace released the robot" in status.detail


async def test_a_release_stands_in_the_verdict_until_that_part_is_seen_at_rest(autojump_clock):
    async with without_stops(FakeRobot(stuck=STUCK)).open() as runtime:
        await cancel_after(1, runtime.start(workflow(step("stuck", "move.base"))))
        runtime.release("base", "Grace")
        for _ in range(2):
            assert (await stop(runtime)).detail == "Rest was not measured: Grace released base."
            runtime.resume()
        await runtime.run(DRIVE)
        assert (await stop(runtime)).verdict == "confirmed"


@pytest.mark.parametrize("can_stop", [True, False])
async def test_after_a_crash_it_is_unconfirmed_until_rest_is_seen(
    can_stop, tmp_path, autojump_clock
):
    async with FakeRobot().open(store=tmp_path / "robot.db"):
        crashed = await as_if_killed(tmp_path / "robot.db")
    robot = FakeRobot()
    kept = [each for each in CAPABILITIES[1:] if can_stop or each.manifest.id != "stop.arm"]
    robot.profile = replace(robot.profile, capabilities=kept)
    async with robot.open(store=crashed) as runtime:
        assert runtime.status().verdict == "requested"
        status = await runtime.stop_verdict()
        assert status.verdict == ("confirmed" if can_stop else "unconfirmed")
        assert [" arm " in alarm.text for alarm in status.alarms] == ([] if can_stop else [True])
        assert runtime.release("robot") != can_stop
        assert runtime.status().verdict == ("confirmed" if can_stop else "released")


async def test_a_crash_in_a_step_with_no_resource_is_unconfirmed(tmp_path, autojump_clock):
    async with FakeRobot(hum=Script(work_s=9)).open(store=tmp_path / "robot.db") as runtime:
        runtime.start(workflow(sequence(step("first", "think"), step("hum", "think"))))
        await trio.sleep(1)
        crashed = await as_if_killed(tmp_path / "robot.db")
    async with FakeRobot().open(store=crashed) as runtime:
        runtime.resume()
        (alarm,) = runtime.status().alarms
    assert (alarm.release, "'hum'" in alarm.text) == ("robot", True)


async def test_it_is_confirmed_only_while_the_rest_sensor_shows_rest(autojump_clock):
    robot = with_rest_sensor(moving=True)
    async with robot.open() as runtime:
        assert runtime.status().alarms == []  # Whoever drives it may do so.
        status = await stop(runtime)
        assert (status.verdict, status.alarms[0].release) == ("unconfirmed", None)
        verdicts = []
        for moving in (False, True, False):
            robot.site.sense(base_moving=moving)
            verdicts.append(runtime.status().verdict)
        await trio.sleep(11)
        assert verdicts == ["confirmed", "unconfirmed", "confirmed"]
        assert "is silent" in runtime.status().alarms[0].text


async def test_a_reading_from_before_the_stop_does_not_confirm_it(autojump_clock):
    robot = without_stops(with_rest_sensor())
    async with robot.open() as runtime:
        await trio.sleep(1)
        runtime.stop_all()
        await trio.sleep(5)
        assert runtime.status().verdict == "requested"
        async with trio.open_nursery() as nursery:
            nursery.start_soon(runtime.stop_verdict)
            await trio.sleep(1)
            robot.site.sense(base_moving=False)
        assert (runtime.status().verdict, trio.current_time()) == ("confirmed", 7)


def test_a_rest_sensor_must_age():
    ageless = {"base_moving": Sense(ValueSpec("boolean"), max_age_ms=None)}
    with pytest.raises(ValueError, match="max_age_ms"):
        replace(with_rest_sensor().profile, senses=ageless)


@pytest.mark.parametrize(
    ("can_stop", "cause", "verdict"),
    [(True, "person", "confirmed"), (False, "person", "reported"), (True, "process", "reported")],
)
async def test_a_real_part_that_nothing_stopped_or_measured_is_only_reported(
    can_stop, cause, verdict, autojump_clock
):
    robot = FakeRobot() if can_stop else without_stops(FakeRobot())
    async with open_host(replace(robot.profile, simulated=False)) as host:
        host.arbiter.latch("Ada", cause)
        assert (await host.runtime.stop_verdict()).verdict == verdict


@pytest.mark.parametrize(
    ("motionless", "verdicts"),
    [((), ("reported", "unconfirmed")), (["scale"], ("confirmed", "confirmed"))],
)
async def test_a_motionless_part_need_not_be_seen_at_rest(
    motionless, verdicts, tmp_path, autojump_clock
):
    weigh = capability("weigh", ["scale"])
    profile = roboarc.extend_profile(
        replace(FakeRobot().profile, capabilities=CAPABILITIES[1:]),  # Each has a resource.
        id="weighing",
        title="With a scale",
        capabilities=[weigh],
        open=lambda site: nullcontext(roboarc.Robot({weigh: None})),
        motionless=motionless,
        virtual_time=True,
    )
    async with roboarc.open_runtime(profile, store=tmp_path / "robot.db") as runtime:
        crashed = await as_if_killed(tmp_path / "robot.db")
        stopped = await stop(runtime)
    async with roboarc.open_runtime(profile, store=crashed) as runtime:
        assert (stopped.verdict, (await runtime.stop_verdict()).verdict) == verdicts


async def test_a_signal_calls_the_stop_capability_for_its_own_runaway(autojump_clock):
    robot = FakeRobot(drive=STUCK)
    async with open_host(robot.profile) as host:
        host.runtime.start(DRIVE)
        await trio.sleep(1)
        host.arbiter.latch("SIGTERM", "process")
    assert (robot.called_by_stop_alls, robot["drive"].may_be_moving) == (["stop.base"], False)


async def test_a_second_stop_does_not_wait_for_the_first_and_a_held_key_is_no_flood(autojump_clock):
    robot = FakeRobot(**{"stop.base": STUCK})
    async with robot.open() as runtime:
        for _ in range(1000):
            runtime.stop_all()
            await trio.sleep(0.01)
        calls = [motion.began_at for motion in robot.on("base")]
    assert (calls[1], len(calls)) == (pytest.approx(0.26), 16)


async def test_a_stop_all_while_the_robot_closes_does_no_harm(autojump_clock):
    @asynccontextmanager
    async def open_robot(site):
        async with plain.open(site) as opened:
            yield opened
            site.stop_all("the power is going")

    robot = FakeRobot(drive=STUCK)
    plain = robot.profile
    robot.profile = replace(plain, open=open_robot)
    async with robot.open() as runtime:
        await cancel_after(1, runtime.start(DRIVE))
    assert runtime.status().verdict == "unconfirmed"


async def test_a_stop_all_revokes_a_step_whose_run_has_ended(autojump_clock):
    contexts = []

    async def begin(args, context):
        contexts.append(context)
        return CapabilityResult.success()

    async with roboarc.open_runtime(profile_with({CAPABILITIES[2]: begin})) as runtime:
        await runtime.run(DRIVE)
        assert not contexts[0].revoked
        runtime.stop_all()
        assert contexts[0].revoked


async def test_a_stop_capability_with_no_resource_stops_every_run(autojump_clock):
    robot = FakeRobot(drive=Script(work_s=9), halt=Script(ends_as="failure"))
    capabilities = [*CAPABILITIES[:4], capability("stop", [], stops=True)]
    robot.profile = profile_with(robot.handlers(capabilities))
    async with robot.open() as runtime:
        runs = [runtime.start(DRIVE) for _ in range(2)]
        await trio.sleep(1)
        await runtime.run(workflow(step("all", "stop")))
        assert [run.state for run in runs] == ["canceled", "paused"]
        robot.scripts["stop"] = robot.scripts["halt"]
        assert (await stop(runtime)).verdict == "unconfirmed"
        del robot.scripts["stop"]
        assert (await stop(runtime)).verdict == "confirmed"


async def test_with_no_host_a_release_vouches_for_the_robot_after_a_crash(tmp_path, autojump_clock):
    async with FakeRobot().open(store=tmp_path / "robot.db"):
        crashed = await as_if_killed(tmp_path / "robot.db")
    assert call("release", "robot", "--store", crashed).stdout.startswith("released robot")
    async with FakeRobot().open(store=crashed) as runtime:
        assert (await runtime.stop_verdict()).verdict == "released"


async def test_nobody_but_the_robot_reports_its_rest_sensor(autojump_clock):
    async with open_host(with_rest_sensor(moving=True).profile) as host:
        host.senses.replay({"base_moving": False})
        with pytest.raises(roboarc.RoboArcError, match="own rest sensor"):
            host.senses.report({"base_moving": False})
        assert (await stop(host.runtime)).verdict == "unconfirmed"


async def test_a_drivers_word_alone_is_reported(autojump_clock):
    hearsay = Capability(CAPABILITIES[2].manifest, caveat="Nothing measures it.")
    async with roboarc.open_runtime(profile_with({hearsay: None})) as runtime:
        status = await stop(runtime)
    assert (status.headline, status.detail) == ("Stopped: reported", "Nothing measures it.")


async def test_the_log_has_each_verdict_and_a_stamp_after_each_stop(autojump_clock):
    robot = with_rest_sensor()
    async with open_host(robot.profile) as host:
        await stop(host.runtime)
        await trio.sleep(5)
        robot.site.sense(base_moving=True)
        await trio.sleep(1)
        host.runtime.stop_all()
        await trio.sleep(4)
        told = [each for each in entries(host.log) if "verdict" in each]
        host.runtime.resume(seen=told[-1]["ts"])
    verdicts = [None, "requested", "confirmed", "unconfirmed", "requested", "unconfirmed"]
    assert [each["verdict"] for each in told] == verdicts


async def test_a_resume_and_a_start_lift_no_stop_that_came_after_them(autojump_clock):
    async with FakeRobot().open() as runtime:
        seen = (await stop(runtime)).ts
        runtime.stop_all("Grace")
        with pytest.raises(roboarc.Stopped, match="before the latest stop"):
            runtime.resume(seen=seen)
        runtime.resume(seen=runtime.status().ts)
        assert not runtime.status().stopped


async def test_a_doors_latch_outlives_a_restart_and_says_when_resume_would_work(
    tmp_path, autojump_clock
):
    store, door = tmp_path / "robot.db", [Interlock("door", DOOR_SHUT)]
    async with (robot := SensingRobot(interlocks=door)).open(store=store) as runtime:
        robot.site.sense(door_open=True)
        assert "door_open is true" in runtime.status().resume_refusal
        robot.site.sense(door_open=False)
    async with (robot := SensingRobot({}, door)).open(store=store) as runtime:
        robot.site.sense(door_open=False)
        status = runtime.status()
    assert (status.stopped, status.resume_refusal) == (True, None)
    assert status.causes == ["Interlock 'door' tripped, and holds again."]


async def test_a_stop_workflow_leaves_the_robot_at_rest(autojump_clock):
    robot = FakeRobot(drive=Script(work_s=9))
    mission = ensure("tidy", step("drive", "move.base"), step("stow", "move.arm"))
    async with robot.open() as runtime:
        runs = [
            runtime.start(workflow(mission)),
            runtime.start(workflow(sequence(step("a", "move.head"), step("b", "move.base")))),
            runtime.start(workflow(step("behind", "move.head"))),
            runtime.start(
                workflow(sequence(wait("rest", 5000), step("later", "move.base")), version=2)
            ),
        ]
        await trio.sleep(1)
        assert (await runtime.run(workflow(step("brake", "stop.base")))).state == "succeeded"
        await trio.sleep(60)
        assert [run.state for run in runs] == ["canceled", "paused", "paused", "paused"]
    assert robot.started == ["drive", "brake"]


async def test_a_missions_own_stop_holds_nobody_back(autojump_clock):
    robot = FakeRobot()
    mission = workflow(ensure("tidy", step("drive", "move.base"), step("brake", "stop.base")))
    async with robot.open() as runtime:
        runtime.start(mission)
        assert (await runtime.run(mission)).state == "succeeded"
        assert runtime.status().standstill is None


async def test_a_stop_workflow_overtakes_a_resume_before_it_has_called_the_robot(autojump_clock):
    async with FakeRobot().open() as runtime:
        seen = (await stop(runtime)).ts
        runtime.start(workflow(step("halt", "stop.base")))
        with pytest.raises(roboarc.Stopped, match="before the latest stop"):
            runtime.resume(seen=seen)
        assert runtime.status().stopped


async def test_a_stop_that_has_only_the_drivers_word_lifts_no_quarantine(autojump_clock):
    robot = FakeRobot(drive=Script(work_s=NEVER, result_raises_after_s=1))
    unsure = Capability(capability("stop.base", ["base"]).manifest, stops=True, caveat="Unseen.")
    both = [capability("move.base", ["base"]), unsure]
    robot.profile = profile_with(robot.handlers(both))
    async with robot.open() as runtime:
        assert (await runtime.run(DRIVE)).error.unconfirmed
        assert (await runtime.run(workflow(step("stop", "stop.base")))).error is None
        assert quarantined(runtime) == ["base"]
        assert (await stop(runtime)).verdict == "unconfirmed"
