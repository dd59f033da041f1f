"""The dashboard on a host, or a trace, whose data does not fit its type."""

import json

import msgspec
import pytest

from roboarc.client import Client
from roboarc.contracts.api import LogEntry
from roboarc_tui.model.dashboard import Model
from roboarc_tui.replay_app import ReplayDashboard
from tests.helpers.served import serve_process
from tests.helpers.support import ROOT, call, roboarc
from tests.helpers.workflows import one_step_json, save, step
from tests.tui.pilot import joined, on_asyncio, operate
from tests.tui.relay import relayed

WIDE = (200, 40)


@pytest.fixture
def server():
    with serve_process() as server:
        server.start(one_step_json("demo.move", duration_ms=600_000, stop_ms=0))
        yield server


def put(document, path, value):
    *above, last = path.split(".")
    for key in above:
        document = document[key]
    document[last] = value


@pytest.fixture
def damage(monkeypatch):
    """Change one value in each entry of a kind, or each event of a type, as it arrives."""

    def damage(kind, path, value):
        apply_entry = Model.apply_entry

        def apply_damaged(model, entry):
            payload = json.loads(bytes(entry.payload))
            if kind in (entry.kind, payload.get("type")):
                put(payload, path, value)
            raw = msgspec.Raw(json.dumps(payload).encode())
            apply_entry(model, LogEntry(entry.position, entry.kind, raw))

        monkeypatch.setattr(Model, "apply_entry", apply_damaged)

    return damage


@pytest.mark.parametrize(
    ("kind", "path", "value", "words"),
    [
        ("run.started", "data.cleanup_ms", "soon", "cannot read the host's event"),
        ("run.started", "data.workflow.workflow.type", "added_later", "● RUNNING  Job"),
        ("node.started", "occurred_at", "yesterday", "cannot read the host's event"),
        ("node.started", "occurred_at", "0001-01-01T00:00:00Z", "node.started"),
    ],
)
@on_asyncio
async def test_a_run_with_a_damaged_event_is_cancelled_and_seen_to_end(
    server, damage, kind, path, value, words
):
    damage(kind, path, value)
    async with joined(server.url, size=WIDE) as operator:
        await operator.see(words)
        await operator.see("1 active")
        await operator.press("c")
        await operator.see("stopped: Confirmed")


@pytest.mark.parametrize(("path", "value"), [("data.state", "added_later"), ("seq", None)])
@on_asyncio
async def test_an_end_that_cannot_be_read_is_an_unknown_outcome(server, damage, path, value):
    damage("run.finished", path, value)
    with relayed(server.url) as relay:
        relay.refuse(r"GET /runs\?", 429)  # The history would give the outcome.
        async with joined(relay.url, size=WIDE) as operator:
            await operator.see("RUNNING")
            await operator.press("c")
            screen = await operator.see("outcome UNKNOWN: “Job” has ended")
            assert "1 active" not in screen


@on_asyncio
async def test_a_status_that_cannot_be_read_makes_the_last_one_unknown(monkeypatch, damage):
    async def unreadable(client):
        raise msgspec.ValidationError("a new verdict")

    with serve_process() as server:
        async with joined(server.url, size=WIDE) as operator:
            await operator.see("stop-all off")
            damage("status", "verdict", "added_later")
            monkeypatch.setattr(Client, "status", unreadable)
            await operator.press("x")
            await operator.see("stop-all ?")
            assert server.http.get("/status").json()["stopped"]


@pytest.mark.parametrize(
    ("kind", "path", "value"),
    [
        ("run.started", "data.workflow.workflow", 5),
        ("node.started", "data.timeout_ms", "soon"),
        ("node.finished", "timestamp", "0001-01-01T00:00:00Z"),
        ("run.finished", "data.error", "jammed"),
    ],
)
def test_a_damaged_trace_is_refused_by_its_line(tmp_path, kind, path, value):
    lines = (ROOT / "tests/stored/v2/trace.jsonl").read_text().splitlines()
    records = [json.loads(line) for line in lines]
    at = next(at for at, record in enumerate(records) if record["kind"] == kind)
    put(records[at], path, value)
    (tmp_path / "t.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    refused = call("tui", "--replay", tmp_path / "t.jsonl")
    assert (refused.exit_code, f"line {at + 1} is not a trace record" in refused.stderr) == (
        2,
        True,
    )


@on_asyncio
async def test_a_text_that_is_bound_to_a_wait_is_drawn(tmp_path):
    wait = {"id": "rest", "type": "wait", "duration_ms": 1}
    (job := tmp_path / "job.json").write_text(json.dumps({**one_step_json(), "workflow": wait}))
    roboarc("simulate", job, "--trace", trace := tmp_path / "t.jsonl")
    bound = '"bound":{"duration_ms":"long"},"node_type"'
    trace.write_text(trace.read_text().replace('"node_type"', bound))
    async with operate(ReplayDashboard(trace), WIDE) as operator:
        await operator.press("right")
        await operator.see("wait long ms")


@on_asyncio
async def test_a_start_asks_first_while_an_active_run_has_no_name(server, damage, tmp_path):
    damage("run.started", "data.workflow_id", None)
    save(tmp_path, step("go", "demo.instant_success"))
    async with joined(server.url, tmp_path, size=WIDE) as operator:
        await operator.see("▸ Test")
        await operator.see("1 active")
        await operator.press("r")
        await operator.see("Start again")
