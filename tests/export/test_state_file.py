import json
import threading
from contextlib import asynccontextmanager

import trio

from roboarc import load_workflow
from roboarc.assembly import open_host
from roboarc.contracts.base import encode
from roboarc.export.state import open_state_file
from roboarc_profiles import mock
from tests.helpers.support import ROOT, eventually, read_all


@asynccontextmanager
async def writing(path):
    """Yields the host, and a function that stands for the engine's publishing its state."""
    async with open_host(mock.PROFILE) as host, open_state_file(host, path):
        states = host.log.stream(limit=1)
        yield host, lambda **state: states.append("engine_state", encode(state))


async def test_the_file_ends_with_the_last_state_and_the_latest_result(tmp_path):
    path = tmp_path / "state.json"
    async with writing(path) as (host, publish):
        result = await host.runtime.run(load_workflow(ROOT / "examples/workflows/mock-demo.json"))
        publish(updated=1.5, compose_hz=50.0)
    state = json.loads(path.read_text())
    assert (state["compose_hz"], state["quarantine"], state["runs"]["active"]) == (50.0, {}, [])
    assert state["runs"]["latest"]["run_id"] == result.run_id
    assert list(tmp_path.iterdir()) == [path]


async def test_a_reader_never_sees_half_a_file(tmp_path):
    path = tmp_path / "state.json"
    seen, done = set(), threading.Event()

    def read_all_the_time():
        while not done.is_set():
            seen.add(json.loads(path.read_bytes())["version"])

    async with writing(path) as (_, publish), trio.open_nursery() as nursery:
        publish(version=0)
        await eventually(path.exists)
        nursery.start_soon(trio.to_thread.run_sync, read_all_the_time)
        for version in range(1, 20):
            publish(version=version, padding="x" * 200_000)
            await eventually(lambda version=version: version in seen)
        done.set()
    assert seen >= set(range(1, 20))


async def test_an_unwritable_file_is_named_once_and_written_when_it_can_be(tmp_path):
    path = tmp_path / "missing" / "state.json"
    async with writing(path) as (host, publish):
        for version in range(5):
            publish(version=version)
            await eventually(lambda: host.log.notices.position)
            await trio.sleep(0.01)
        path.parent.mkdir()
        publish(version=5)
    [notice] = read_all(host.log.notices)
    assert (
        json.loads(notice.payload)["text"] == f"{path}: cannot write it: No such file or directory"
    )
    assert json.loads(path.read_text())["version"] == 5
