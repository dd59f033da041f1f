"""Files as a release read and wrote them. Never edit one: add a folder for a new format version."""

import json
from pathlib import Path

import msgspec
import pytest

import roboarc
from roboarc.contracts.conditions import Condition
from roboarc.engine.rules import Inhibit, React
from roboarc.store.options import StoreOptions
from roboarc.view.run import RunView, typed
from roboarc.view.traces import list_traces
from roboarc_tui.sources.replay import read_drawable_trace
from tests.bridge.hosts import rulebook
from tests.helpers.served import serve_in_process
from tests.helpers.workflows import endings
from tests.stored.copies import with_a_wal

HERE = Path(__file__).parent
ENDS = {"v1": "succeeded", "v2": "failed", "v3": "failed"}
# Nodes of v3 that ran only in an earlier lap of their loop. A view shows the latest lap.
NOT_IN_LAST_LAP = ("check/fail-4", "tell")
# The release collected an output of a call that failed, as if its lap had been done.
CORRECTED = {"v3": {"grams": [12.37, None, 12.14]}}


@pytest.mark.parametrize("version", ENDS)
async def test_a_stored_workflow_ends_at_every_node_as_its_stored_trace_did(
    version, autojump_clock
):
    path = HERE / version / "trace.jsonl"
    records = read_drawable_trace(path).records
    assert msgspec.to_builtins(records) == list(map(json.loads, path.read_text().splitlines()))
    view = RunView(records[0].run_id)
    for record in records:
        if event := typed(record):
            view.apply(event)
    stored = {each.node_id: each.data["state"] for each in records if each.kind == "node.finished"}
    shown = {name: it.status.state for name, it in view.nodes.items() if it.status.started_at}
    assert shown == {name: state for name, state in stored.items() if name not in NOT_IN_LAST_LAP}

    workflow = roboarc.load_workflow(next(path.parent.glob("workflow.*")))
    async with roboarc.open_runtime(workflow.profile_id or "mock") as runtime:
        assert await endings(run := runtime.start(workflow)) == stored
    assert run.outcome.output == view.status.output | CORRECTED.get(version, {})
    assert [summary.state for summary in list_traces(path.parent)] == [ENDS[version]]


async def test_a_store_that_a_killed_host_left_opens_whole(tmp_path):
    store = with_a_wal("store-1", tmp_path)
    async with serve_in_process(store=StoreOptions(path=store)) as served:
        client, runtime = served.client, served.host.runtime
        queued, moving, stuck, weighed = (await client.runs()).runs
        assert (moving.error.code, stuck.error.code) == ("interrupted", "cancellation_incomplete")
        assert (await client.run(weighed.run_id)).result.output == {"grams": [12.37, 12.88, 12.14]}
        assert [event.seq for event in await client.events(weighed.run_id)] == list(range(1, 51))
        assert (await served.host.store.run_with_key("monday")).run_id == queued.run_id

        report = await client.report()
        assert [each.reason for each in report.failures if each.handled] == ["heavy"]
        assert [each.workflow_id for each in report.refused] == ["near"]

        board = runtime.resources()
        barred = {each.name: each.quarantine.code for each in board.resources if each.quarantine}
        assert board.stopped
        assert barred == {"arm": "cancellation_incomplete", "base": "host_crashed"}
        runtime.release("base")
        runtime.resume()
        assert (run := runtime.get_run(queued.run_id)).continue_()
        assert (await run.result()).state == "succeeded"


def test_stored_rules_mean_what_they_did():
    rules = rulebook(HERE / "v1/rules.toml").rules
    assert (rules.active_mode, rules.modes, rules.names[-1]) == (
        "calm",
        {"calm": {"amp": 6}},
        "pixel",
    )
    assert "pat-acknowledge" not in [rule.id for rule in rules.rules]
    assert rules.rules[-3:] == (
        React(
            id="hear",
            when=Condition(field="rms", op="gt", value=0.1),
            run="nod",
            params={"period": 1},
            duration_s=2,
            cooldown_s=1,
            hysteresis=0.5,
            say="Yes?",
        ),
        React(
            id="welcome",
            when=Condition(field="face", op="is_true"),
            workflow="../v2/workflow.json",
            inputs={"who": "face"},
        ),
        Inhibit(
            id="hush",
            when=Condition(field="speech", op="absent_for", value=60),
            disable=("nod",),
            cancel=("stored-2",),
        ),
    )
