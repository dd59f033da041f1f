"""The engine, with its feed and bus on: how late its ticks are, and what each costs.

It drives a stand-in for a Reachy Mini's daemon, whose sound direction changes five times a second.
"""

import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
import trio

from tests.bench import lateness
from tests.bench.report import compare, note
from tests.bench.working_host import in_a_process
from tests.helpers.engine_process import engine_process
from tests.helpers.mosquitto import Broker
from tests.helpers.support import ROBOARC, ROOT
from tests.profiles.reachy_mini.daemons import Mirror

PEER = ROOT / "build/reachy-mini-cli/bin/reachy-mini-cli"  # `make bench` installs it.
RULES = """
[[react]]
id = "hear"
when = { field = "speech", op = "is_true" }
run = "nod"
duration_s = 1
cooldown_s = 2

[[inhibit]]
id = "hush"
when = { field = "doa", op = "gt", value = 2.5 }
disable = ["nod"]
"""


def sound(count):
    return {"angle": count % 15 * 0.2, "speech_detected": count % 10 < 3}


def record_sounds(path, seconds, every_s):
    with path.open("w") as file:
        for count in range(round(seconds / every_s) + 1):
            doa, speech = sound(count).values()
            block = {"t": "sense", "ts": 1.8e9 + count * every_s, "doa": doa, "speech": speech}
            print(json.dumps(block), file=file)
    return path


def daemon(pipe):
    with Mirror() as mirror:
        mirror.failing["/api/daemon/status"] = 200, {"state": "running"}
        pipe.send(mirror.url)
        for count in itertools.count():
            mirror.sound = sound(count)
            time.sleep(0.2)


@contextmanager
def surroundings():
    """A state folder with the rules, a broker and the daemon."""
    with tempfile.TemporaryDirectory() as name, Broker(folder := Path(name)) as broker:
        (folder / "behavior").mkdir()
        (folder / "behavior/rules.toml").write_text(RULES)
        os.environ.update(REACHY_MQTT_URL=broker.url, REACHY_STATE_DIR=name)
        with in_a_process(daemon) as (_, pipe):
            yield folder, pipe.recv()


def cpu_ms_per_tick(program, *, on_mock=False, seconds=12):
    """The whole process's, between two blocks of its feed."""

    def sample(after_tick):
        ticks = (json.loads(line)["tick"] for line in process.stdout)
        tick = next(tick for tick in ticks if tick > after_tick)
        return tick, sum(psutil.Process(process.pid).cpu_times()[:2])

    with surroundings() as (folder, url):
        robot = ["--transport", "http", "--base-url", url]
        if on_mock:
            robot = ["--senses", record_sounds(folder / "senses", 60, 0.2)]
        command = [program, "behavior", "engine", "run", "--export", "-", *robot]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            try:
                first, cpu_before = sample(100)
                last, cpu = sample(first + 50 * seconds)
            finally:
                process.kill()
    return (cpu - cpu_before) / (last - first) * 1000


def cost_per_tick():
    rounds = [
        (cpu_ms_per_tick(ROBOARC, on_mock=True), cpu_ms_per_tick(ROBOARC), cpu_ms_per_tick(PEER))
        for _ in range(3)
    ]
    on_mock, over_http, peer = map(statistics.median, zip(*rounds, strict=True))
    for what, ours in (("on the mock", on_mock), ("driving the daemon", over_http)):
        what = f"CPU per tick, {what}"
        compare(what, ours, peer, unit="ms", against="reachy-mini-cli", at_most=0.25)


def replay_an_hour():
    with surroundings() as (folder, _):
        flags = ["--virtual-time", "--senses", record_sounds(folder / "senses", 3600, 1)]
        began = time.perf_counter()
        command = [ROBOARC, "behavior", "engine", "run", "--export", "-", *flags]
        subprocess.run(command, capture_output=True, check=True)
        note("replay a recorded hour", f"{time.perf_counter() - began:.1f} s")


def main():
    with surroundings() as (folder, url), engine_process(folder, "--base-url", url) as engine:
        measure = partial(trio.run, lateness.of_the_engine, engine.url)
        lateness.judge("with the feed and the bus", measure, seconds=60)
    cost_per_tick()
    replay_an_hour()
