import json
import re
import sys
import threading
import tracemalloc
from contextlib import asynccontextmanager

import pytest
import trio
import trio.testing
from msgspec.structs import replace

from roboarc import Interlock, load_workflow
from roboarc.assembly import open_host
from roboarc.contracts.base import encode
from roboarc.contracts.blocks import SenseBlock
from roboarc.execution.runtime import RuntimeConfig
from roboarc.export import broker as broker_module
from roboarc.export import bus as bus_module
from roboarc.export.broker import Address
from roboarc.export.bus import open_bus
from roboarc_profiles import mock
from tests.helpers.mosquitto import Broker
from tests.helpers.support import ROOT, eventually, read_all, require_module
from tests.helpers.workflows import step, workflow
from tests.senses.robots import DOOR_SHUT

require_module("events_cli")


class Rig:
    """A runtime, and the engine's place in its log."""

    def __init__(self, host):
        self.runtime, self._log = host.runtime, host.log
        self._blocks = host.log.stream(limit=200)
        self._states = host.log.stream(limit=1)

    def sense(self, **fields):
        block = encode(SenseBlock(1.5, self._blocks.position + 1, **fields))
        self._blocks.append("block", block)
        return block

    def state(self, document):
        self._states.append("engine_state", encode(document))

    def lines(self):
        """The bus's notices, each without its fixed prefix and its detail."""
        pattern = r"\[SENSE stage=nervous source=mqtt event=\d+\] (connected|.*?(?= \(|$))"
        return [re.match(pattern, notice)[1] for notice in self.notices()]

    def notices(self):
        return [each["text"] for each in self.entries("notice")]

    def status(self):
        return [each["state"] for each in self.entries("bus")]

    async def reaches(self, status):
        await eventually(lambda: self.status()[-1:] == [status])

    def entries(self, kind):
        return [json.loads(entry.payload) for entry in read_all(self._log) if entry.kind == kind]


@asynccontextmanager
async def publishing(root="reachy"):
    async with open_host(mock.PROFILE, config=RuntimeConfig(cleanup_ms=50)) as host:
        rig = Rig(host)
        async with open_bus(host, Address.from_environment(), root):
            yield rig


@pytest.fixture
def patient(monkeypatch):
    """On a loaded machine, a broker that is there must not be taken for one that is not."""
    monkeypatch.setattr(bus_module, "FIRST_CONNECT_S", 60)
    monkeypatch.setattr(bus_module, "CLOSE_S", 60)


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(bus_module, "FIRST_CONNECT_S", 0.2)


def latest(deliveries):
    return {each.topic: json.loads(each.payload) for each in list(deliveries)}


async def retains(broker, expected):
    await eventually(lambda: expected.items() <= broker.retained().items())


async def test_a_session_from_the_first_block_to_the_goodbye(broker, patient):
    with broker.subscribe() as deliveries:
        async with publishing() as rig:
            first = rig.sense(face="Zoë")
            rig.state({"updated": 1.5, "compose_hz": 50.0})
            await retains(broker, {"reachy/state/online": True, "reachy/state/compose_hz": 50.0})
            last = rig.sense()
        await eventually(lambda: latest(deliveries)["reachy/state/online"] is False)
    assert [each.payload for each in deliveries if "/events/" in each.topic] == [first, last]
    assert set(broker.retained()) == {
        f"reachy/state/{key}"
        for key in (
            "online",
            "updated",
            "compose_hz",
            "status",
            "runs",
            "quarantine",
            "readings",
            "interlocks",
        )
    }
    assert rig.lines() == ["connected", "publisher stopped"]


async def test_readings_and_interlocks_are_retained(broker):
    profile = replace(mock.PROFILE, interlocks=[Interlock("door", DOOR_SHUT)])
    async with open_host(profile) as host, open_bus(host, Address.from_environment(), "reachy"):
        host.senses.report({"door_open": True})
        await retains(broker, {"reachy/state/readings": {"battery": 100, "door_open": True}})
        [door] = await eventually(lambda: broker.retained().get("reachy/state/interlocks"))
    assert (door["id"], door["holds"], door["breach"]["reason"]) == ("door", False, "condition")


async def test_the_hosts_verdict_and_alarms_are_retained_as_it_gave_them(broker):
    def verdict():
        return broker.retained().get("reachy/state/status", {}).get("verdict")

    async with publishing() as rig:
        rig.runtime.start(workflow(step("arm", "demo.stuck_action")))
        await trio.testing.wait_all_tasks_blocked()
        rig.runtime.stop_all()
        await eventually(lambda: verdict() == "unconfirmed")
        retained = broker.retained()["reachy/state/status"]
        assert retained in rig.entries("status")
        assert [alarm["release"] for alarm in retained["alarms"]] == ["arm"]
        rig.runtime.release("arm")
        await eventually(lambda: verdict() == "released")


async def test_one_subscriber_watches_the_runs_and_quarantines_of_a_fleet(broker):
    stuck = load_workflow(ROOT / "examples/workflows/stuck-arm.yaml")
    with broker.subscribe("fleet/+/state/#") as deliveries:

        def state(robot, key):
            return latest(deliveries).get(f"fleet/{robot}/state/{key}")

        async with publishing("fleet/lobby") as lobby, publishing("fleet/ward"):
            await eventually(lambda: state("lobby", "online") and state("ward", "online"))
            run = lobby.runtime.start(stuck)
            await eventually(lambda: state("lobby", "runs")["active"])
            assert state("lobby", "runs")["active"] == [
                {"run_id": run.run_id, "workflow_id": "stuck-arm", "state": "running"}
            ]
            board = lobby.runtime.resources
            await eventually(lambda: any(r.name == "arm" and r.owner for r in board().resources))
            # The claim comes first. A cancel before the handler begins would end cleanly.
            await trio.testing.wait_all_tasks_blocked()
            run.cancel()
            await eventually(
                lambda: state("lobby", "runs")["latest"] and state("lobby", "quarantine")
            )
            assert state("lobby", "runs")["active"] == []
            assert state("lobby", "runs")["latest"]["error"]["details"]["stop_confirmed"] is False
            assert state("lobby", "quarantine")["arm"]["run_id"] == run.run_id
            assert state("ward", "runs") == {"active": [], "latest": None}
            lobby.runtime.release("arm")
            await eventually(lambda: state("lobby", "quarantine") == {})


async def test_each_restart_of_the_broker_is_named_once_and_gets_the_whole_tree(broker, patient):
    async with publishing() as rig:
        rig.state({"updated": 1.5, "compose_hz": 50.0, "doa": 0})
        for outage in (1, 2):
            await retains(broker, {"reachy/state/online": True, "reachy/state/doa": outage - 1})
            broker.kill()
            await rig.reaches("unreachable")
            rig.sense(face="during the outage")
            rig.state({"updated": 2.5, "compose_hz": 50.0, "doa": outage})
            broker.start()
        with broker.subscribe() as deliveries:
            await retains(broker, {"reachy/state/online": True, "reachy/state/compose_hz": 50.0})
            after = rig.sense()
            await eventually(lambda: "reachy/events/sense/snapshot" in latest(deliveries))
    assert [each.payload for each in deliveries if "/events/" in each.topic] == [after]
    outage = ["dropped reason=broker-unreachable", "reconnected — republishing retained state"]
    assert rig.lines() == ["connected", *outage, *outage, "publisher stopped"]


async def test_a_broker_that_starts_late_is_found(broker, hasty):
    broker.kill()
    async with publishing() as rig:
        await rig.reaches("unreachable")
        broker.start()
        await retains(broker, {"reachy/state/online": True})
    assert rig.lines()[:2] == ["dropped reason=broker-unreachable", "connected"]


async def test_a_frozen_broker_costs_bounded_memory_and_finds_us_online_after_the_thaw(
    broker, patient, monkeypatch
):
    monkeypatch.setattr(broker_module, "SEND_TIMEOUT_S", 0.3)
    long_name = "a name " * 3000
    async with publishing() as rig:
        await retains(broker, {"reachy/state/online": True})
        broker.freeze()
        tracemalloc.start()
        try:
            for _ in range(200):  # 200 MB in all.
                for _ in range(50):
                    rig.sense(face=long_name)
                await trio.sleep(0.002)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        await rig.reaches("unreachable")
        broker.thaw()
        await rig.reaches("connected")
        await eventually(lambda: "mqtt-close" not in {each.name for each in threading.enumerate()})
        await retains(broker, {"reachy/state/online": True})
    assert peak < 40e6


async def test_a_frozen_broker_does_not_hold_up_the_shutdown_and_ends_with_us_offline(broker):
    with trio.fail_after(30):
        async with publishing() as rig:
            await retains(broker, {"reachy/state/online": True})
            broker.freeze()
            for _ in range(200):
                rig.sense(face="a name " * 10_000)
    assert rig.lines()[-1] == "publisher stopped"
    assert rig.lines()[-2] in (  # Which, depends on how far it had got.
        "dropped reason=publish-failed",
        "dropped reason=disconnect-failed",
        "dropped reason=broker-unreachable",
    )
    broker.thaw()
    await retains(broker, {"reachy/state/online": False})


async def test_each_kind_of_drop_is_named_once_a_session(broker, patient):
    async with publishing() as rig:
        await rig.reaches("connected")
        for number in range(3):
            rig.state(["not", "a", "mapping"])
            await eventually(lambda: "dropped reason=state-not-a-mapping" in rig.lines())
            rig.sense(face="data:image/png;base64,AAAA")
            rig.state({"number": number})
            await retains(broker, {"reachy/state/number": number})
    drops = ["dropped reason=state-not-a-mapping", "dropped reason=unserializable-payload"]
    assert rig.lines() == ["connected", *drops, "publisher stopped"]


@pytest.mark.parametrize("typed", ["sésame:@/ 1", "s%C3%A9same%3A%40%2F%201"])
async def test_the_url_may_hold_a_user_name_and_a_password(tmp_path, monkeypatch, patient, typed):
    with Broker(tmp_path, login=("ada", "sésame:@/ 1")) as closed:
        monkeypatch.setenv("REACHY_MQTT_URL", closed.url.replace("//", f"//ada:{typed}@"))
        async with publishing() as rig:
            await rig.reaches("connected")
        assert closed.retained()["reachy/state/online"] is False
    assert "same" not in str(rig.notices())


@pytest.mark.parametrize("login", ["", "ada:guess@"])
async def test_a_broker_that_wants_another_password_is_named(tmp_path, monkeypatch, patient, login):
    with Broker(tmp_path, login=("ada", "secret")) as closed:
        monkeypatch.setenv("REACHY_MQTT_URL", closed.url.replace("//", f"//{login}"))
        async with publishing() as rig:
            await rig.reaches("unreachable")
    assert rig.lines()[0] == "dropped reason=connect-failed"
    assert "Check the user name and password" in rig.notices()[0]
    assert "guess" not in str(rig.notices())


async def test_even_the_shortest_run_says_that_there_was_no_broker(no_broker, hasty):
    async with publishing() as rig:
        pass
    assert rig.lines() == ["dropped reason=broker-unreachable", "publisher stopped"]


async def test_without_the_client_the_host_runs_on(no_broker, monkeypatch):
    monkeypatch.setitem(sys.modules, "events_cli.client", None)
    async with publishing() as rig:
        rig.sense()
    assert (rig.lines(), rig.status()) == (["dropped reason=no-client"], ["unavailable"])


async def test_a_client_of_another_shape_is_named(no_broker, monkeypatch):
    monkeypatch.setattr("events_cli.client.EventClient", lambda host, port: None)
    async with publishing() as rig:
        pass
    assert rig.lines() == ["dropped reason=client-incompatible", "publisher stopped"]
