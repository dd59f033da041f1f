"""The MuJoCo robots: what a cancel really does, the cost of simulating, and the tick."""

import math
import os
import statistics
import time
from functools import partial

import mujoco
import trio

from roboarc import load_workflow, open_runtime
from roboarc.support.clock import run_virtual
from roboarc.workflow.files import bundled
from roboarc_profiles.reachy2.endpoint.server import open_endpoint
from roboarc_profiles.tiago.room import LOBBY
from roboarc_profiles.tiago.simulation import load_model
from tests.bench import lateness
from tests.bench.report import compare, note
from tests.helpers.served import serve_process
from tests.helpers.support import free_port
from tests.helpers.workflows import one_step_json
from tests.profiles.cancel_trials import HEAD_TRIALS, cancel_arm, cancel_drive
from tests.profiles.robots import open_reachy, open_tiago

SEEDS = range(50)
SECONDS = 40


def report_stops(capability, trials, unit):
    def spread(values):
        return f"median {statistics.median(values):.3g}, at most {max(values):.3g}"

    truthful = sum(trial.truthful for trial in trials)
    note(
        capability,
        f"{truthful} of {len(trials)} canceled and at rest;"
        f" stop time {spread([trial.stop_s for trial in trials])} s;"
        f" travel {spread([trial.distance for trial in trials])} {unit};"
        f" drift afterwards at most {math.degrees(max(t.drift_after for t in trials)):.2g}°"
        f" {'met' if truthful == len(trials) else 'MISSED'}",
    )


async def cancel_arms():
    with open_endpoint(0) as endpoint:
        async with open_reachy(endpoint.port) as host:
            return [await cancel_arm(seed, host, endpoint.world) for seed in SEEDS]


def cost_of_simulating():
    async def drive_the_rounds():
        async with open_tiago() as (host, data):
            began = time.process_time()
            result = await host.runtime.run(load_workflow(bundled()["tiago-rounds"]))
            assert result.state == "succeeded"
            return time.process_time() - began, data.time

    def bare(simulated_s):
        model, _ = load_model(LOBBY)
        data = mujoco.MjData(model)
        data.ctrl[:2] = 2, -2  # Turning on the spot, so that it too has rolling contacts.
        began = time.process_time()
        mujoco.mj_step(model, data, round(simulated_s / model.opt.timestep))
        return time.process_time() - began

    rounds = [(*(ran := run_virtual(drive_the_rounds)), bare(ran[1])) for _ in range(5)]
    ours, simulated_s, physics = map(statistics.median, zip(*rounds, strict=True))
    what = f"simulate {simulated_s:.0f} s of tiago-sim"
    compare(what, ours, physics, unit="s", against="bare mj_step", at_most=15)


def tick_beside_tiago():
    with serve_process("--profile", "tiago-sim", "--alive") as server:
        for place in ("meeting_room", "home") * 2:  # They wait their turn for the base.
            drive = one_step_json("navigation.goto_location", target=place)
            server.http.post("/runs", json=drive).raise_for_status()
        lateness.judge(
            "TIAGo driving", partial(trio.run, lateness.of_the_engine, server.url), SECONDS
        )
        assert not all(run["finished_at"] for run in server.http.get("/runs").json()["runs"])


def tick_beside_reachy():
    """It has no body, and so no engine. The engine's ticker runs alone in its host."""

    async def keep_moving(runtime):
        while True:
            result = await runtime.run(load_workflow(bundled()["reachy-both-arms"]))
            assert result.state == "succeeded"

    async def measure(seconds):
        async with open_runtime("reachy2-sim") as runtime, trio.open_nursery() as nursery:
            nursery.start_soon(keep_moving, runtime)
            found = await lateness.of_a_ticker(seconds)
            nursery.cancel_scope.cancel()
        return found

    os.environ.update(REACHY_HOST="", REACHY_PORT=str(free_port()))  # So it starts its own.
    lateness.judge("Reachy 2 moving", partial(trio.run, measure), SECONDS)


def main():
    report_stops("navigation.goto_location", [run_virtual(cancel_drive, s) for s in SEEDS], "m")
    for capability, trial in HEAD_TRIALS.items():
        report_stops(capability, [run_virtual(trial, seed) for seed in SEEDS], "°")
    report_stops("reachy.arm.goto", trio.run(cancel_arms), "m")
    cost_of_simulating()
    tick_beside_tiago()
    tick_beside_reachy()
