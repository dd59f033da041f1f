"""Files as a release read and wrote them. Never edit one: add a folder for a new format version."""

import json
from pathlib import Path

import msgspec
import pytest

import roboarc
from roboarc.behavior.condition import When
from roboarc.behavior.rules import Inhibit, React
from roboarc.contracts.run_view import RunView
from roboarc.export.trace_dir import list_traces
from roboarc_tui.sources.drawable import read_drawable_trace
from tests.bridge.hosts import rulebook
from tests.workflows import endings

HERE = Path(__file__).parent
ENDS = {"v1": "succeeded", "v2": "failed"}


@pytest.mark.parametrize("version", ENDS)
async def test_a_stored_workflow_ends_at_every_node_as_its_stored_trace_did(
    version, autojump_clock
):
    path = HERE / version / "trace.jsonl"
    records = read_drawable_trace(path).records
    assert msgspec.to_builtins(records) == list(map(json.loads, path.read_text().splitlines()))
    view = RunView(records[0].run_id)
    for record in records:
        view.apply(record)
    stored = {name: node.status.state for name, node in view.nodes.items() if node.status.started}

    workflow = roboarc.load_workflow(HERE / version / "workflow.json")
    async with roboarc.open_runtime(workflow.profile_id or "mock") as runtime:
        assert await endings(runtime.start(workflow)) == stored
    assert [summary.state for summary in list_traces(path.parent)] == [ENDS[version]]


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
            when=When("rms", "gt", 0.1),
            run="nod",
            params={"period": 1},
            duration_s=2,
            cooldown_s=1,
            hysteresis=0.5,
            say="Yes?",
        ),
        React(
            id="welcome",
            when=When("face", "is_true"),
            workflow="../v2/workflow.json",
            inputs={"who": "face"},
        ),
        Inhibit(
            id="hush", when=When("speech", "absent_for", 60), disable=("nod",), cancel=("stored-2",)
        ),
    )
