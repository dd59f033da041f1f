import json
import os
import shutil
import threading
from contextlib import asynccontextmanager

import httpx
import pytest
import trio

from roboarc.assembly import offered, open_host
from roboarc.client import Client, Refused
from roboarc.robot.plugins import load_profile
from roboarc.service.library import WorkflowFolder
from roboarc.service.transport.server import listen, open_service
from tests.helpers.served import serve_process
from tests.helpers.support import call, eventually, wait_until
from tests.helpers.workflows import ask, document, step


def write(folder, name, root=None, *, edition="first", **top):
    """Write a workflow whose output says which edition of it ran."""
    root = root or step("move", "demo.move", duration_ms=1, stop_ms=0)
    content = document(root, outputs={"edition": {"value": edition}}) | {"id": name} | top
    (folder / f"{name}.json").write_text(json.dumps(content))


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "library").mkdir()
    write(folder, "job")
    write(folder, "dock")
    write(folder, "fly", step("up", "drone.rise"))
    return folder


@asynccontextmanager
async def hosting(folder):
    profile, listener = load_profile("mock"), listen("127.0.0.1", 0)
    library = WorkflowFolder(folder, offered(profile), None, "dock")
    parts = [lambda host: open_service(listener, host, library=library)]
    async with open_host(profile, parts=parts) as host, Client(listener.url) as client:
        yield host, client, library


async def edition_of(host, started):
    return (await host.runtime.get_run(started.run_id).result()).output["edition"]


async def test_a_reload_adds_changes_and_withdraws_and_an_edit_alone_does_not(folder):
    async with hosting(folder) as (host, client, _):
        write(folder, "job", edition="second")
        write(folder, "new")
        assert await edition_of(host, await client.start("job")) == "first"
        listed = (await client.reload()).workflows
        assert {it.id: it.valid for it in listed} == {"dock": 1, "fly": 0, "job": 1, "new": 1}
        assert await edition_of(host, await client.start("job")) == "second"
        (folder / "job.json").unlink()
        assert await client.reload() == await client.workflows()
        with pytest.raises(Refused, match="there is no workflow 'job'"):
            await client.start("job")


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda it: (it / "bad.yaml").write_text("id: [\n"), r"bad\.yaml:\d"),
        (lambda it: (it / "bad.json").write_bytes(b"\xff\xfe{\x00"), r"bad\.json"),
        (lambda it: (it / "gone.json").symlink_to("nowhere"), r"gone\.json"),
        (lambda it: write(it, "twin", id="job"), r"twin\.json.*job\.json has this id too"),
        (lambda it: write(it, "job", step("a", "demo.mvoe")), r"job\.json.*'demo\.move'"),
        (lambda it: write(it, "new", step("a", "demo.mvoe")), r"new\.json"),
        (lambda it: (it / "dock.json").unlink(), "--idle: the library has no workflow 'dock'"),
        (lambda it: write(it, "dock", inputs={"n": {"type": "number"}}), r"dock\.json"),
        (shutil.rmtree, "library: there is no workflow"),
    ],
)
async def test_a_bad_file_is_named_and_no_other_edit_takes_effect(folder, spoil, said):
    async with hosting(folder) as (host, client, _):
        before = await client.workflows()
        write(folder, "job", edition="second")
        spoil(folder)
        with pytest.raises(Refused, match=said):
            await client.reload()
        assert await client.workflows() == before
        assert await edition_of(host, await client.start("job")) == "first"


async def test_a_retry_of_a_start_finds_its_run_whatever_has_been_reloaded(folder):
    async with hosting(folder) as (host, client, _):
        first = await client.start("job", idempotency_key="once")
        for change in (lambda: write(folder, "job", edition="2"), (folder / "job.json").unlink):
            change()
            await client.reload()
            assert (await client.start("job", idempotency_key="once")).run_id == first.run_id
        with pytest.raises(Refused, match="with another request"):
            await client.start("dock", idempotency_key="once")
        assert len(host.runtime.list_runs()) == 1


async def test_a_start_and_a_stop_do_not_wait_for_a_reload_that_its_client_has_left(folder):
    reading, may_go_on = threading.Event(), threading.Event()
    async with hosting(folder) as (host, client, library):
        read = library.read
        library.read = lambda: reading.set() or (may_go_on.wait(60) and read())
        write(folder, "job", edition="second")
        write(folder, "new")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(client.reload)
            await eventually(reading.is_set)
            assert await edition_of(host, await client.start("job")) == "first"
            assert (await client.stop()).stopped
            nursery.cancel_scope.cancel()
        await client.health()
        may_go_on.set()
        await eventually(lambda: "new" in library.edition.documents)
        assert host.runtime.status().stopped


RULES = """
[[react]]
id = "ring"
when = { field = "bell", op = "is_true" }
workflow = "answer.json"
"""
SETTINGS = '[senses.bell]\ntype = "boolean"\nmax_age_ms = "1h"\n'
TOKENS = {"ROBOARC_TOKEN": "the-full-token", "ROBOARC_OPERATOR_TOKEN": "the-operators"}


def test_runs_keep_their_documents_and_idle_and_rules_take_the_new(folder, tmp_path, monkeypatch):
    def reload(token):
        monkeypatch.setenv("ROBOARC_TOKEN", TOKENS[token])
        return call("reload", "--connect", server.url)

    def ended(name):
        runs = http.get("/runs").json()["runs"]
        ids = [it["run_id"] for it in runs if it["workflow_id"] == name and it["finished_at"]]
        return [server.result(it)["output"]["edition"] for it in reversed(ids)]

    def start(name):
        return operator.post(f"/runs?workflow={name}").json()["run_id"]

    (tmp_path / "rules.toml").write_text(RULES)
    (tmp_path / "site.toml").write_text(SETTINGS)
    write(tmp_path, "answer")
    write(folder, "ahead", [ask("ask"), step("move", "demo.move", duration_ms=1)])
    flags = ["--workflows", folder, "--idle", "dock", "--rules", tmp_path / "rules.toml"]
    with (
        serve_process(*flags, "--profile-config", tmp_path / "site.toml", env=TOKENS) as server,
        httpx.Client(base_url=server.http.base_url, trust_env=False, verify=False) as operator,
    ):
        http, operator.headers["Authorization"] = server.http, "Bearer the-operators"
        ahead, queued, unwanted = start("ahead"), start("job"), start("job")
        (folder / "ahead.json").unlink()
        for place, name in ((folder, "job"), (folder, "dock")):
            write(place, name, edition="second")
        assert "operator's token may not" in reload("ROBOARC_OPERATOR_TOKEN").stderr
        write(tmp_path, "answer", id="renamed")
        refused = reload("ROBOARC_TOKEN")
        assert (refused.exit_code, "answer.json: rule 'ring'" in refused.stderr) == (2, True)
        assert len(http.get("/workflows").json()["workflows"]) == 4
        write(tmp_path, "answer", edition="second")
        done = reload("ROBOARC_TOKEN")
        assert (done.exit_code, done.stdout) == (0, "reloaded: dock, job\n")
        assert "cannot run fly" in done.stderr

        for run_id, verb in ((queued, "pause"), (queued, "continue"), (unwanted, "cancel")):
            assert operator.post(f"/runs/{run_id}/{verb}").json()["accepted"]
        (prompt,) = wait_until(lambda: http.get("/prompts").json())
        operator.post(f"/prompts/{prompt['id']}/answer", json={"answer": "yes"})
        assert [server.result(it)["output"]["edition"] for it in (ahead, queued)] == ["first"] * 2
        assert operator.post(f"/runs/{queued}/resubmit").status_code == 403
        assert wait_until(lambda: ended("dock")) == ["second"]
        http.post("/senses", json={"bell": True})
        assert wait_until(lambda: ended("answer"))[0] == "second"


async def test_a_host_with_no_library_says_so(served):
    with pytest.raises(Refused, match="start it with --workflows"):
        await served.client.reload()


def test_a_reload_that_hangs_on_a_file_holds_up_no_exit(folder):
    with serve_process("--workflows", folder) as served:
        os.mkfifo(folder / "stuck.json")  # As on a network drive that has gone away.
        with pytest.raises(httpx.ReadTimeout):
            served.http.post("/workflows/reload", timeout=0.5)
        served.process.terminate()
        assert served.process.wait(20) == 0
