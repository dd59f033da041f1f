"""The workflow, traces, tables and settings files of `day/` mean what they did.

In `trace.jsonl`, `jars` made way for `errand` in its first drive, and was cancelled after its
second weighing. `remainder.jsonl` took it up, and gave up that lap.
"""

import json
import tomllib
from pathlib import Path

import msgspec
import pytest
import trio

import roboarc
from roboarc.fleet.file import read_fleet
from roboarc.robot.plugins import load_config, load_profile
from roboarc.testing import play
from roboarc.view.run import RunView, typed
from roboarc_tui.sources.replay import read_drawable_trace
from tests.helpers.building import open_building, reply
from tests.helpers.support import call
from tests.helpers.support import roboarc as command
from tests.helpers.workflows import events_of, json_lines, one_step

DAY = Path(__file__).parent / "day"
SETTINGS = DAY / "settings"
TRACES = ("trace.jsonl", "remainder.jsonl")
ONE_JAR = {"jars": [{"label": "pea", "slots": [1], "grams": 12.4, "trip": "10s"}]}


def lines_of(name):
    return json_lines((DAY / name).read_text())


def story(records):
    """Return where a run made way, gave up a lap, and ended each node. Times are left out."""
    kinds = ("run.started", "run.made_way", "node.lap_skipped", "node.finished", "run.finished")
    keys = ("state", "priority", "checkpoint", "laps", "output")
    return [(kind, node, *map(data.get, keys)) for kind, node, data in records if kind in kinds]


async def reaches(run, node_id, lap):
    async for event in run.stream():
        here = (event.type, event.node_id, event.data.get("iteration"))
        if here == ("node.started", node_id, lap):
            break
    await trio.sleep(0.01)


async def test_the_workflow_makes_way_and_is_taken_up_as_its_traces_say(autojump_clock):
    started = lines_of("trace.jsonl")[0]["data"]
    jars = roboarc.load_workflow(DAY / "workflow.yaml")
    assert roboarc.parse_workflow(json.dumps(started["workflow"])) == jars
    async with roboarc.open_runtime() as runtime:
        first = runtime.start(jars, started["inputs"])
        await reaches(first, "drive", lap=1)
        runtime.start(roboarc.load_workflow(DAY / "errand.yaml"))
        await reaches(first, "settle", lap=2)
        first.cancel()
        await first.result()
        second = await runtime.resubmit(first.run_id, remaining=True, unfinished="skip")
        for run, name in zip((first, second), TRACES, strict=True):
            now = story((it.type, it.node_id, it.data) for it in await events_of(run))
            assert now == story((it["kind"], it["node_id"], it["data"]) for it in lines_of(name))


@pytest.mark.parametrize(
    ("battery", "door_open", "ending", "seconds"),
    [
        ({0: 80, 2000: 30, 2900: 80}, False, "succeeded", 20),
        ({0: 80, 2000: 30}, False, "failed", 3),
        ({0: 30, 5000: 31}, False, "succeeded", 25),
        (80, {0: True, 7000: False}, "succeeded", 27),
    ],
    ids=["a short dip", "a long dip", "waits for charge", "waits for the door"],
)
def test_the_workflow_heeds_its_senses(battery, door_open, ending, seconds):
    senses = {"battery": battery, "door_open": door_open}
    played = play(DAY / "workflow.yaml", inputs=ONE_JAR, senses=senses)
    assert (played.result.state, played.duration_ms // 1000) == (ending, seconds)


@pytest.mark.parametrize("name", TRACES)
def test_a_trace_is_read_whole_and_drawn(name):
    records, lines = read_drawable_trace(DAY / name).records, lines_of(name)
    assert msgspec.to_builtins(records) == lines
    view = RunView(records[0].run_id)
    for record, line in zip(records, lines, strict=True):
        event = typed(record)
        as_read = json.loads(msgspec.json.encode(event.payload))
        assert {key: as_read.get(key) for key in line["data"]} == line["data"]
        view.apply(event)
    end = lines[-1]["data"]
    assert (view.status.state, view.status.output) == (end["state"], end["output"])


def test_the_table_in_gives_the_table_out(tmp_path):
    table, out = f"jars=@{DAY / 'table-in.csv'}", tmp_path / "out.csv"
    done = command("simulate", DAY / "workflow.yaml", "--set", table, "--csv", out, "--json")
    jars = json_lines(done.stdout)[0]["data"]["inputs"]["jars"]
    assert [(it["label"], it["slots"], it["grams"], it["trip"]) for it in jars] == [
        ("007", [1, 9], 12.2, 300),
        ("=rye", [2], 12.7, 300),
        ("Flax; doré", [3], 12.5, 20),
        ("oat", [5, 1], 12.9, 30),
        ("millet", [4], 12.5, 20),
    ]
    assert out.read_bytes() == (DAY / "table-out.csv").read_bytes()


def test_a_site_has_its_name_its_receivers_and_its_sense():
    profile, _ = load_config(load_profile("mock"), SETTINGS / "site.toml")
    assert profile.display_name == "Wren"
    assert [(list(it.on), it.after_ms, it.url, it.url_env) for it in profile.notify] == [
        (["prompt", "failed"], 120_000, "json://alerts.invalid/wren", None),
        (["unconfirmed", "stop_all"], 0, None, "PAGER_URL"),
    ]
    humidity = profile.senses["humidity"]
    assert (humidity.max_age_ms, humidity.spec.maximum) == (60_000, 100)


@pytest.mark.parametrize(("dry_again_ms", "ending"), [(3900, "succeeded"), (4100, "canceled")])
def test_a_sites_interlock_trips_only_after_its_time(dry_again_ms, ending):
    settings = tomllib.loads((SETTINGS / "site.toml").read_text())
    senses = {"humidity": {0: 40, 1000: 70, dry_again_ms: 40}}
    played = play(DAY / "errand.yaml", inputs={"trip": "9s"}, settings=settings, senses=senses)
    assert played.result.state == ending


async def test_a_sites_http_steps_send_the_same_requests(monkeypatch):
    monkeypatch.setenv("HATCH_TOKEN", "sesame")
    async with open_building(reply({"moved": True, "other": 1})) as building:
        text = (SETTINGS / "site.toml").read_text().replace("http://hatches.invalid", building.url)
        settings = {"http": tomllib.loads(text)["http"]}
        async with roboarc.open_runtime(settings=settings) as runtime:
            events = await events_of(runtime.start(one_step("hatch.set", room="cold")))
            await runtime.run(one_step("bell.ring"))
            resumable = {it.manifest.id: it.resumable for it in runtime.profile.capabilities}
    sent = [(it.method, it.target, it.headers.get("authorization")) for it in building.requests]
    assert sent == [("PUT", "/rooms/cold", "Bearer sesame"), ("POST", "/bell", None)]
    assert json.loads(building.requests[0].body) == {"percent": 100}
    data = {event.type: event.data for event in events}
    started = data["node.started"]
    assert (started["timeout_ms"], started["resources"]) == (45_000, ["hatch"])
    assert data["node.finished"]["output"] == {"moved": True}
    assert (resumable["hatch.set"], resumable["bell.ring"]) == (True, False)


def test_a_ros_robot_has_the_same_capabilities_and_settings():
    path = SETTINGS / "ros2.toml"
    listed = call("capabilities", "--profile", "ros2", "--profile-config", path, "--json")
    manifests = {it["id"]: it for it in json.loads(listed.stdout)}
    assert manifests.keys() >= {"navigation.dock", "navigation.undock", "lift.move", "lift.stop"}
    assert manifests["navigation.goto_location"]["execution"]["timeout_ms"] == 300_000
    assert manifests["lift.move"]["inputs"]["height"]["required"]

    profile, settings = load_config(load_profile("ros2"), path)
    nav2, lift, wrist = settings.nav2, settings.actions["lift.move"], profile.senses["wrist"]
    places = {name: (it.x, it.y, round(it.heading_deg)) for name, it in nav2.places.items()}
    assert places == {"shelf": (2, -1, 90), "door": (0.5, 3, 0)}
    assert (nav2.arrival_m, nav2.docks) == (0.4, ("wall",))
    assert nav2.docking_package == "opennav_docking_msgs"
    assert (lift.optional, lift.success, settings.connect_ms) == (("limits",), "status", 30_000)
    assert (settings.rest["lift"].pose, settings.rest["lift"].window_ms) == ("/lift/pose", 1000)
    assert profile.rest_sensors == {"lift": "lift_moves", "base_motion": "base_moves"}
    assert (wrist.spec.minimum, wrist.spec.maximum, wrist.max_age_ms) == (-2, 2, 500)
    assert not settings.topics["wrist"].holds


def test_a_fleets_file_names_the_same_robots_and_server():
    plain = read_fleet(SETTINGS / "fleet.toml")
    assert [(it.name, it.url, it.token_env) for it in plain.robots.values()] == [
        ("wren", "https://wren.invalid:8443", "WREN_TOKEN"),
        ("finch", "http://finch.invalid:8000", "ROBOARC_TOKEN"),
    ]
    server = plain.temporal
    assert (server.address, server.namespace, server.tls) == (
        "queue.invalid:7233",
        "default",
        False,
    )

    server = read_fleet(SETTINGS / "fleet-tls.toml").temporal
    assert (server.namespace, server.tls, server.api_key_env) == ("seeds", True, "QUEUE_KEY")
    assert [server.ca_file, server.cert_file, server.key_file] == [
        str(SETTINGS / "keys" / name) for name in ("ca.pem", "wren.pem", "wren.key")
    ]
