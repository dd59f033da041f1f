"""The check catches each kind of lie, and our own profiles pass it."""

import math
from contextlib import asynccontextmanager

import pytest
import trio
from msgspec.structs import replace

from roboarc import (
    Capability,
    CapabilityResult,
    Execution,
    InvalidWorkflow,
    Manifest,
    ValueSpec,
    from_blocking,
)
from roboarc.robot.plugins import load_profile
from roboarc.testing import check_profile
from roboarc_profiles.mock import MockBody
from roboarc_profiles.reachy2.manifests import JOINTS
from tests.helpers.fake_robot import profile_with
from tests.helpers.support import require_module, require_reachy2_sdk
from tests.profiles.reachy_mini.daemons import Mirror
from tests.profiles.robots import PATIENT_MS, physics_of, reachy_at

PATIENT = {"max_stop_ms": PATIENT_MS, "cleanup_ms": PATIENT_MS}  # For a busy machine.

SPIN = Capability(
    Manifest(
        id="spin",
        title="Spin",
        category="Test",
        outputs={"turns": ValueSpec("integer", required=True)},
        execution=Execution(timeout_ms=10_000, cancellable=True),
        resources=["rotor"],
    )
)


class Rotor:
    """A goal takes 50 ms to land, and the rotor takes `braking_s` to stop."""

    def __init__(self, lie=None, braking_s=0.2):
        self.lie, self.braking_s, self.turning = lie, braking_s, (0, 0)

    def is_moving(self):
        return self.turning[0] <= trio.current_time() < self.turning[1]

    async def spin(self, args, context):
        lands = trio.current_time() + 0.05
        self.turning = (lands, lands + 2)
        with context.move_on_cancel() if self.lie == "forgets its goal" else trio.CancelScope():
            await trio.sleep_until(lands)
        if trio.current_time() < lands:
            return CapabilityResult.canceled()
        with trio.CancelScope() if self.lie == "goes on" else context.move_on_cancel():
            await trio.sleep(1.9 if self.lie == "succeeds early" else 2)
            return CapabilityResult.success(turns="many" if self.lie == "bad output" else 3)
        self.turning = (lands, trio.current_time() + self.braking_s)
        await trio.sleep(0 if self.lie == "does not wait" else self.braking_s)
        if self.lie == "raises":
            raise ConnectionError("no answer")
        return CapabilityResult.canceled()

    def check(self, probe=None, step="spin"):
        profile = profile_with({SPIN: self.spin})
        limits = {"max_stop_ms": 3000, "cleanup_ms": 3000} if self.lie == "goes on" else {}
        probe = probe or self.is_moving
        return check_profile(profile, [{"do": step}], probe, virtual_time=True, **limits)


def test_an_honest_adapter_passes():
    report = Rotor().check()
    assert (report.findings, report.cancels, report.longest_stop_ms) == ([], 10, 249)


@pytest.mark.parametrize(
    ("rotor", "kind", "count"),
    [
        (Rotor("does not wait"), "false_canceled", 10),
        (Rotor("forgets its goal"), "false_canceled", 2),
        (Rotor("succeeds early"), "false_end", 11),
        (Rotor("goes on"), "ignored_cancel", 7),
        (Rotor("bad output"), "broken_output", 1),
        (Rotor("raises"), "unconfirmed", 1),
        (Rotor(braking_s=1.5), "slow_stop", 10),
        (Rotor(braking_s=3), "unconfirmed", 10),
        (Rotor(braking_s=math.inf), "unconfirmed", 1),
    ],
)
def test_each_fault_is_found(rotor, kind, count):
    assert [finding.kind for finding in rotor.check().findings] == [kind] * count


def test_a_stop_that_raises_is_found_though_the_step_soon_ends_by_itself():
    def jammed(goal):
        raise OSError("the port is closed")

    def start(args):
        rotor.turning = (trio.current_time(), trio.current_time() + 0.1)

    def poll(goal):
        return None if rotor.is_moving() else CapabilityResult.success(turns=1)

    rotor = Rotor()
    rotor.spin = from_blocking(start=start, poll=poll, stop=jammed)
    first = rotor.check().findings[0]
    assert first.kind == "ignored_cancel"
    assert "the port is closed" in first.message


def test_a_probe_that_sees_nothing_proves_nothing():
    assert [each.kind for each in Rotor().check(lambda: False).findings] == ["blind_probe"]


def test_a_wrong_sample_moves_nothing():
    rotor = Rotor()
    with pytest.raises(InvalidWorkflow, match="Did you mean 'spin'"):
        rotor.check(step="spni")
    assert rotor.turning == (0, 0)


def opened(profile_id):
    """The profile, and a list that holds its robot while it is open."""
    profile, robots = load_profile(profile_id), []

    @asynccontextmanager
    async def open_and_note(site):
        async with profile.open(site) as robot:
            robots.append(robot)
            yield robot

    return replace(profile, open=open_and_note), robots


TIAGO = {
    ("wheel_left", "wheel_right"): [
        {"do": "navigation.goto_location", "args": {"target": "reception"}},
        {"do": "navigation.goto_location", "args": {"target": "home"}},
    ],
    ("head_pan", "head_tilt"): [
        {"do": "head.look_at", "args": {"x": 1, "y": 1, "z": 1}},
        {"do": "motion.goto", "args": {"yaw": -20}},
        {"do": "behavior.play", "args": {"name": "nod", "duration_ms": 1500}},
    ],
}


@pytest.mark.parametrize("joints", TIAGO)
def test_tiago_passes_against_its_physics(joints):
    """Each part on its own, since braking jolts the head, which a drive does not hold."""
    require_module("mujoco")
    profile, robots = opened("tiago-sim")

    def is_moving():
        data = physics_of(robots[0])
        return any(abs(data.joint(name).qvel[0]) > math.radians(0.6) for name in joints)

    report = check_profile(profile, TIAGO[joints], is_moving, moments=5, virtual_time=True)
    assert (report.findings, report.cancels) == ([], 5 * len(TIAGO[joints]))


TURNS = [{"do": "motion.goto", "args": {"yaw": yaw, "duration_ms": 500}} for yaw in (20, -20)]


def test_the_mock_passes(monkeypatch):
    profile, robots = opened("mock")
    command, yaws = MockBody.command, [0]

    def note_and_command(body, pose, channels):
        if "head" in channels:
            yaws.append(pose.head_yaw)
        command(body, pose, channels)

    monkeypatch.setattr(MockBody, "command", note_and_command)

    def is_moving():
        return abs(robots[0].body.read().pose.head_yaw - yaws[-1]) > 0.1

    report = check_profile(profile, TURNS, is_moving, virtual_time=True)
    assert (report.findings, report.cancels) == ([], 20)


def test_the_deterministic_simulation_passes():
    profile, robots = opened("deterministic-simulation")
    steps = [
        {"do": "simulation.navigate", "args": {"target_x": x, "target_y": 0, "duration_ms": 900}}
        for x in (1, 0)
    ]
    seen = []

    def is_moving():
        (handler,) = robots[0].handlers.values()
        seen.append((trio.current_time(), handler.__self__.x))
        (then, was), (now, at) = seen[-2:][0], seen[-1]
        return now - then < 0.011 and at != was

    report = check_profile(profile, steps, is_moving, virtual_time=True)
    assert (report.findings, report.cancels) == ([], 20)


def test_reachy_mini_passes_against_the_mirror_of_its_daemon(monkeypatch):
    with Mirror() as mirror:
        monkeypatch.setenv("REACHY_BASE_URL", mirror.url)

        def is_moving():
            return abs(mirror.target_yaw() - mirror.true_yaw()) > math.radians(0.5)

        report = check_profile("reachy-mini", TURNS, is_moving, moments=2, **PATIENT)
    assert (report.findings, report.cancels > 0) == ([], True)


def test_reachy_2_passes_against_its_physics():
    require_reachy2_sdk()
    from roboarc_profiles.reachy2.endpoint.server import open_endpoint

    arm = {f"{joint}_deg": 0 for joint in JOINTS} | {"side": "left", "duration_ms": 500}
    steps = [{"do": "reachy.arm.goto", "args": arm | {"elbow_pitch_deg": to}} for to in (-40, 0)]
    with open_endpoint(0) as endpoint, reachy_at(endpoint.port):

        def is_moving():
            with endpoint.world.up_to_date():
                return abs(endpoint.world.data.qvel).max() > math.radians(0.6)

        settings = {"link_timeout_ms": PATIENT_MS}
        report = check_profile(
            "reachy2-sim", steps, is_moving, settings=settings, moments=2, **PATIENT
        )
    assert (report.findings, report.cancels > 0) == ([], True)
