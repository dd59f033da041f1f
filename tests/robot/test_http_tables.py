"""`[http."ID"]` tables, in all that reads them and sends nothing."""

import json
import subprocess
import sys

import pytest

import roboarc
from roboarc import CapabilityResult, RoboArcError
from roboarc.testing import play
from tests.helpers.support import call
from tests.helpers.support import roboarc as command
from tests.helpers.workflows import for_each, list_of, one_step, save, sequence, step, workflow

SECRET = "s3cr3t"
URL = f"http://127.0.0.1:1/{SECRET}"
DOOR = f"""
[http."door.open"]
url = "{URL}/{{ward}}/open"
method = "put"
inputs = {{ ward = "string", hold_ms = {{ type = "duration_ms", default = 5000 }} }}
outputs = {{ opened = "boolean" }}
token_env = "DOORS_TOKEN"
timeout_ms = "5s"
resources = ["door"]
resumable = true
"""


def door(**table):
    return {"http": {"door.open": {"url": URL, **table}}}


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.delenv("DOORS_TOKEN", raising=False)
    (path := tmp_path / "site.toml").write_text(DOOR)
    return path


def test_a_step_is_listed_without_its_address(site):
    listed = call("capabilities", "--profile-config", site).output
    assert (
        "  Sends one PUT request.\n"
        "  not cancellable; deadline 5000 ms; resumable; holds door\n"
        "  in   ward: string, required\n"
        "  in   hold_ms: duration_ms, default 5000\n"
        "  out  opened: boolean\n"
    ) in listed
    assert SECRET not in listed


@pytest.mark.parametrize("verb", ["validate", "simulate", "rehearse"])
def test_a_dry_run_needs_no_token_and_no_server(verb, site, tmp_path):
    path = save(tmp_path, step("open", "door.open", ward="east"))
    done = command(verb, path, "--profile-config", site)
    assert done.returncode == 0, done.stdout + done.stderr


async def test_a_simulation_makes_up_outputs_that_fit(autojump_clock):
    outputs = {
        "state": {"type": "string", "enum": ["open", "shut"]},
        "floor": {"type": "integer", "minimum": 1.5},
        "share": {"type": "number", "minimum": 0.2, "maximum": 0.4},
        "car": {"type": "object", "fields": {"full": "boolean"}},
        "stops": {"type": "list", "items": "map_location"},
    }
    read = workflow(step("open", "door.open"), outputs={name: f"open.{name}" for name in outputs})
    async with roboarc.open_runtime(settings=door(outputs=outputs)) as runtime:
        output = (await runtime.run(read)).output
    assert output == {"state": "open", "floor": 2, "share": 0.2, "car": {"full": True}, "stops": []}


def test_play_scripts_a_step_like_any_other():
    locked = CapabilityResult.failure("Locked.", reason="http_423")
    settings = door(token_env="NO_SUCH_VARIABLE")
    played = play(one_step("door.open"), settings=settings, steps={"door.open": locked})
    assert (played.result.error.reason, played.calls) == ("http_423", [("door.open", {})])


@pytest.mark.parametrize("ward", ["", ".", "..", "x" * 2001, "é" * 400])
def test_a_value_that_cannot_be_a_segment_is_refused_before_anything_moves(ward):
    settings = door(url=URL + "/{key}/{ward}", inputs={"key": "string", "ward": "string"})
    settings["http"]["key.get"] = {"url": URL, "outputs": {"key": "string"}}
    opening = step("open", "door.open", bind={"ward": "ward", "key": "get.key"})
    visit = sequence(step("go", "demo.move"), step("get", "key.get"), opening)
    wards = workflow(
        for_each("each", "inputs.wards", "ward", visit), inputs={"wards": list_of("string")}
    )
    with pytest.raises(roboarc.InvalidWorkflow, match="'ward' goes into a URL"):
        play(wards, settings=settings, inputs={"wards": ["east", ward]})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (door(url=f"doors.local/{SECRET}"), "must begin with http://"),
        (door(url=f"file:///{SECRET}"), "must begin with http://"),
        (door(url="http://{ward}.local/", inputs={"ward": "string"}), "host or port"),
        (door(url="http://doors.local{ward}", inputs={"ward": "string"}), "host or port"),
        (door(url="http://doors.local:{n}/", inputs={"n": "integer"}), "host or port"),
        (door(url=f"http://me:{SECRET}@doors.local/"), "Use token_env"),
        (door(url=f"http://doors.local:{SECRET}/"), "not a valid address"),
        (door(url="http://doors.local:70000/"), "not a valid address"),
        (door(url="http://doors..local/"), "not a valid address"),
        (door(url="http://:80/"), "not a valid address"),
        (door(url=URL + "#top"), "stray '#'"),
        (door(url=URL + "/{ward"), "stray '{'"),
        (door(url=f'{URL}?login={{"key":"{SECRET}"}}'), "stray '{'"),
        (door(url=URL + "/%2{ward}", inputs={"ward": "string"}), "stray '%'"),
        (door(url=URL + "/{wrad}", inputs={"ward": "string"}), "Did you mean 'ward'"),
        (door(url=URL + "/{a}", inputs={"a": list_of("string")}), "a single value"),
        (door(url=URL + "/{a}", inputs={"a": {"type": "string", "required": False}}), "left out"),
        (door(inputs={"ward": "strng"}), "Did you mean 'string'"),
        (door(inputs=["ward"]), "inputs: must be an object"),
        (door(method="FETCH"), "method: unknown value"),
        (door(token=SECRET), "Did you mean 'token_env'"),
        (door(token_env=f"xoxb-{SECRET}"), "not the token"),
        (door(timeout_ms=0), "must be at least 1"),
        (door(resources=["door", "door"]), "a name twice"),
        ({"http": {"door.open": {}}}, "url: this key is missing"),
        ({"http": {"door": {"open": {"url": URL}}}}, 'in quotes: [http."door.open"]'),
        ({"http": {"door.open": URL}}, 'under [http."ITS.ID"]'),
        ({"http": [{"url": URL}]}, "one pair of brackets"),
        ({"http": {"open door": {"url": URL}}}, "an id is a letter"),
        ({"http": {"demo.move": {"url": URL}}}, "the robot has that capability"),
    ],
)
def test_a_bad_table_is_named_and_its_address_is_not(settings, words):
    with pytest.raises(RoboArcError) as raised:
        play(one_step(), settings=settings)
    assert words in str(raised.value)
    assert SECRET not in str(raised.value)


def test_a_run_with_no_such_table_imports_nothing_for_one(tmp_path):
    (site := tmp_path / "site.toml").write_text('display_name = "Rosie"')
    arguments = ["run", str(save(tmp_path, step("go", "demo.instant_success")))]
    program = (
        "import atexit, json, sys; from roboarc.cli import main;"
        " atexit.register(lambda: print(json.dumps(list(sys.modules))));"
        f" main({[*arguments, '--profile-config', str(site)]})"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    modules = json.loads(done.stdout.splitlines()[-1])
    assert [name for name in modules if name.startswith(("httpx", "roboarc.robot.http"))] == []
