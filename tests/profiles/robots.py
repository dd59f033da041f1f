"""Runs the two MuJoCo robots in this process, where a test can read MuJoCo's own state."""

import os
from contextlib import asynccontextmanager, contextmanager
from unittest import mock

import msgspec
import trio

from roboarc.assembly import open_host
from roboarc.contracts.events import decode_record
from roboarc.execution.runtime import RuntimeConfig
from roboarc_profiles import reachy2, tiago
from roboarc_profiles.reachy2.manifests import JOINTS, ReachySettings
from roboarc_profiles.tiago.room import LOBBY, TiagoSettings
from tests.helpers.workflows import one_step

PATIENT_MS = 30_000  # For deadlines that a busy machine must not trip.


def drive(target, version=3):
    return one_step("navigation.goto_location", target=target, version=version)


def arm_step(capability, side, angles, duration_ms, version=3):
    joints = {f"{joint}_deg": angle for joint, angle in zip(JOINTS, angles, strict=True)}
    return one_step(
        f"reachy.arm.{capability}", side=side, duration_ms=duration_ms, version=version, **joints
    )


async def outcome(host, workflow):
    return await host.runtime.start(workflow).result()


async def events(run, kind):
    return [event.data async for event in run.stream() if event.type == kind]


async def telemetry(host, run, kind):
    """Return the data of each telemetry record of one kind, once the run has ended."""
    batches = host.journals[run.run_id].cursor()
    entries = [entry async for batch in batches for entry in batch.entries]
    records = [decode_record(entry.payload) for entry in entries if entry.kind == "telemetry"]
    return [record.data for record in records if record.kind == kind]


async def until(condition):
    with trio.fail_after(60):
        while not condition():
            await trio.sleep(0.005)


def physics_of(robot):
    """Return MuJoCo's data of a TIAGo. The profile keeps it private, and a test needs the truth."""
    return robot.body._simulation.data


@asynccontextmanager
async def open_tiago(room=LOBBY, **options):
    """Yield a host of TIAGo, and the simulation's MjData."""
    async with open_host(tiago.PROFILE, settings=TiagoSettings(room), **options) as host:
        yield host, physics_of(host.robot)


@contextmanager
def reachy_at(port):
    with mock.patch.dict(os.environ, REACHY_HOST="127.0.0.1", REACHY_PORT=str(port)):
        yield


@asynccontextmanager
async def open_reachy(
    port, *, link_timeout_ms=PATIENT_MS, cleanup_ms=PATIENT_MS, settings=None, **options
):
    settings = msgspec.convert(
        {"link_timeout_ms": link_timeout_ms, **(settings or {})}, ReachySettings
    )
    config = RuntimeConfig(cleanup_ms=cleanup_ms)
    with reachy_at(port):
        async with open_host(reachy2.PROFILE, settings=settings, config=config, **options) as host:
            yield host
