"""The feed and the bus, from outside the process."""

import fcntl
import json
import os
import re
import signal
import subprocess
import sys

import pytest

from tests.helpers.engine_process import engine_process
from tests.helpers.feed_readers import reader_script
from tests.helpers.served import serve_process
from tests.helpers.support import require_module, roboarc, wait_until


def make_every_type_of_block(engine):
    engine.post("/behavior/senses", {"transcript": "hello", "face": "Zoë"})
    engine.post("/behavior/intents", {"op": "declare_goal", "goal": "antenna-sway"})
    wait_until(lambda: engine.blocks("rule") and engine.blocks("intent"))


@pytest.fixture
def connected(tmp_path, broker):
    require_module("events_cli")
    with engine_process(tmp_path, "--no-settle") as engine:
        wait_until(lambda: broker.retained().get("reachy/state/online"))
        yield engine


def test_the_bus_carries_the_feed_byte_for_byte_and_the_keys_of_state_json(connected, broker):
    with broker.subscribe() as deliveries:
        make_every_type_of_block(connected)
        assert connected.end(signal.SIGINT) == 0
        wait_until(lambda: ("reachy/state/online", b"false", False) in deliveries)
    events = [each for each in deliveries if each.topic.startswith("reachy/events/")]
    assert [each.payload for each in events] == connected.feed()[-len(events) :]
    topics = {each.topic.removeprefix("reachy/events/") for each in events}
    assert topics >= {"sense/snapshot", "rule/fire", "intent/declare", "motion/admit"}
    retained = {topic.rsplit("/")[-1]: value for topic, value in broker.retained().items()}
    assert retained | {"updated": 0} == connected.state() | {"updated": 0, "online": False}


def test_a_killed_engine_goes_offline_by_its_last_will(connected, broker):
    connected.end(signal.SIGKILL)
    wait_until(lambda: broker.retained()["reachy/state/online"] is False)


def test_reachy_mini_clis_readers_understand_the_feed_and_the_bus(shared, connected, broker):
    printed = []
    scope = {"json": json, "print": printed.append, "client": _NoClient()}
    exec(reader_script(shared, "def on_message"), scope)
    with broker.subscribe() as deliveries:
        make_every_type_of_block(connected)
        connected.end(signal.SIGINT)
        wait_until(lambda: ("reachy/state/online", b"false", False) in deliveries)
    for delivery in deliveries:
        scope["on_message"](None, None, delivery)
    assert {"ONLINE", "STATE compose_hz = 50.0"} <= set(printed)
    assert any("reachy/events/rule/fire" in line for line in printed)

    command = [sys.executable, "-c", reader_script(shared, 'obj["tick"]')]
    read = subprocess.check_output(command, input=b"\n".join(connected.feed())).splitlines()
    assert len(read) == len(connected.feed())
    assert {line.split()[2] for line in read} == {b"SENSE", b"RULE", b"INTENT", b"MOTION"}


class _NoClient:
    def subscribe(self, topic):
        pass


@pytest.mark.parametrize("fate", ["stalled", "left"])
def test_a_reader_that_stalls_or_leaves_stops_neither_ticks_nor_exit(tmp_path, no_broker, fate):
    read_end, write_end = os.pipe()
    if hasattr(fcntl, "F_SETPIPE_SZ"):
        fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, 4096)
    with (
        os.fdopen(read_end, "rb") as reader,
        os.fdopen(write_end, "wb") as writer,
        engine_process(tmp_path, "--no-settle", "--compose-hz", 200, stdout=writer) as engine,
    ):
        if fate == "left":
            reader.close()
        # A tick gives each answer, and writes two blocks for it.
        for _ in range(40 if hasattr(fcntl, "F_SETPIPE_SZ") else 400):
            engine.post("/behavior/intents", {"op": "run_behavior", "name": "thoughtful"})
        assert engine.end(signal.SIGTERM) == 0
    assert re.search(rf"the reader {fate} and missed the last \d+ blocks", engine.stderr())
    assert "Traceback" not in engine.stderr()


def test_export_blocks_selects_types():
    flags = [
        "--virtual-time",
        "--max-ticks",
        "3",
        "--export-blocks",
        "motion,rule",
        "--export",
        "-",
    ]
    lines = roboarc("behavior", "engine", "run", *flags).stdout.splitlines()
    assert {json.loads(line)["t"] for line in lines} == {"motion"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--export - --export-blocks thinking", "unknown block type 'thinking'"),
        ("--export - --export-blocks sense,rules", "Did you mean 'rule'?"),
        ("--export - --export-blocks ,", "Use: sense, rule, intent, motion"),
        ("--export-blocks sense", "needs `--export -`"),
        ("--mqtt-root /", "such as fleet/lobby"),
    ],
)
def test_a_bad_flag_is_explained(flags, message):
    done = roboarc("behavior", "engine", "run", "--virtual-time", "--max-ticks", 1, *flags.split())
    assert (done.returncode > 0, done.stdout) == (True, "")
    assert message in done.stderr


def test_serve_publishes_under_its_own_root_when_a_broker_is_named(broker):
    require_module("events_cli")
    with serve_process("--mqtt-root", "fleet/lobby", env={"REACHY_MQTT_URL": broker.url}):
        wait_until(lambda: broker.retained().get("fleet/lobby/state/online"))
