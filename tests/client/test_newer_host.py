"""A newer host's replies, events and traces have keys that we do not know."""

import json

import msgspec
import pytest

from roboarc import InvalidWorkflow, MalformedWorkflow, Manifest, parse_workflow
from roboarc.contracts import tolerant
from roboarc.contracts.api import LogFrame
from roboarc.service import app
from roboarc.view.run import RunView, typed
from roboarc.view.traces import list_traces
from roboarc_tui.sources.replay import read_drawable_trace
from tests.helpers.served import serve_in_process
from tests.helpers.workflows import one_step, one_step_json

MAPPINGS = ("inputs", "outputs", "nodes", "args", "bind", "details", "data")


def newer(data, is_mapping=False):
    """With one more key in each object, except where the keys are names."""
    if isinstance(data, list):
        return [newer(item) for item in data]
    if isinstance(data, dict):
        known = {key: newer(value, key in MAPPINGS) for key, value in data.items()}
        return known if is_mapping else {"added_later": {"a": [1]}, **known}
    return data


async def test_the_client_reads_the_same_from_a_newer_host(monkeypatch):
    async with serve_in_process() as served:
        client, failing = served.client, one_step("demo.fail", message="jammed")
        run_id = (await client.start(failing)).run_id
        await served.host.runtime.idle()

        async def read_everything():
            with pytest.raises(InvalidWorkflow) as refused:
                await client.start(one_step("no.such"))
            return [
                refused.value.report,
                await client.health(),
                await client.profile(),
                await client.capabilities(),
                await client.compatibility(failing),
                await client.run(run_id),
                await client.runs(),
                await client.resources(),
                await client.stop(),
                await client.resume(),
            ]

        today = await read_everything()
        monkeypatch.setattr(
            app, "encode", lambda x: json.dumps(newer(msgspec.to_builtins(x))).encode()
        )
        assert "added_later" in (await served.http.get("/health")).json()
        assert await read_everything() == today


def test_a_frame_keeps_its_payloads_whole():
    entry = {"position": 1, "kind": "new", "payload": {"x": 1}}
    frame = {"log_id": "a", "position": 1, "newest": 1, "now": 0, "missed": 0, "entries": [entry]}
    [read] = tolerant.decode(json.dumps(newer(frame)), LogFrame).entries
    assert json.loads(bytes(read.payload)) == newer({"x": 1})


async def test_a_newer_trace_is_listed_and_replayed(tmp_path):
    async with serve_in_process() as served:
        run_id = (await served.client.start(one_step("demo.fail", message="jammed"))).run_id
        await served.host.runtime.idle()
        lines = (await served.client.trace(run_id)).splitlines()
    path = tmp_path / "trace.jsonl"
    path.write_text("".join(json.dumps(newer(json.loads(line))) + "\n" for line in lines))
    view = RunView(run_id)
    for record in read_drawable_trace(path).records:
        if event := typed(record):
            view.apply(event)
    assert (list(view.nodes), view.status.error.message) == (["step"], "jammed")
    assert list_traces(tmp_path)[0].error.message == "jammed"


def test_what_users_write_stays_strict():
    with pytest.raises(MalformedWorkflow, match="added_later"):
        parse_workflow(json.dumps(newer(one_step_json())))
    with pytest.raises(msgspec.ValidationError, match="added_later"):
        msgspec.convert(newer({"id": "a", "title": "A", "category": "A"}), Manifest)
