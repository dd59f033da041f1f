import pytest
import trio

from roboarc import RoboArcError, SenseReport
from tests.bridge.hosts import entries, open_mock, rulebook
from tests.helpers.support import ROOT
from tests.helpers.workflows import events_of, save, step, workflow

FRONT_DESK = ROOT / "examples/rules/front-desk.toml"


def rules_that_start(folder, root, passed="{}", **top):
    save(folder, root, **top)
    path = folder / "rules.toml"
    path.write_text(
        '[[react]]\nid = "go"\nwhen = { field = "speech", op = "is_true" }\ncooldown_s = 0\n'
        f'workflow = "workflow.json"\ninputs = {passed}\n'
    )
    return path


async def test_a_rule_starts_a_workflow_with_a_sense_and_another_cancels_it(autojump_clock):
    async with open_mock(rules=rulebook(FRONT_DESK)) as host:
        host.engine.report(SenseReport(face="Ada"))
        await trio.sleep(0.5)
        host.engine.report(SenseReport(transcript="hush"))
        [run] = host.runtime.list_runs()
        data = {event.type: event.data for event in await events_of(run)}
        assert entries(host.engine.utterances)[0]["text"] == "Hello, Ada!"
    assert data["run.started"]["started_by"] == "rule:welcome"
    assert data["run.cancel_requested"]["requested_by"] == "rule:hush"
    assert run.state == "canceled"


async def test_a_rule_is_already_active_while_its_run_lasts(tmp_path, autojump_clock):
    path = rules_that_start(tmp_path, step("drive", "demo.move", duration_ms=700))
    async with open_mock(rules=rulebook(path)) as host:
        host.engine.report(SenseReport(speech=True))
        await trio.sleep(3)
        reasons = [block["reason"] for block in entries(host.engine.blocks, t="rule")]
        assert reasons == ["fired", "already-active"] * 2
        assert len(host.runtime.list_runs()) == 2


@pytest.mark.parametrize(
    ("capability", "inputs", "cause"),
    [
        ("demo.mvoe", '{ who = "face" }', "Did you mean 'demo.move'"),
        ("demo.move", "{}", "needs the input 'who'"),
        ("demo.move", '{ who = "rms" }', "is a string, but rms is a number"),
        ("demo.move", '{ whom = "face" }', "no input 'whom'"),
    ],
)
def test_a_rules_workflow_is_checked_when_the_rules_load(tmp_path, capability, inputs, cause):
    declared = {"who": {"type": "string"}}
    path = rules_that_start(tmp_path, step("it", capability), inputs, inputs=declared)
    with pytest.raises(RoboArcError, match=f"rule 'go': key 'workflow': .*{cause}"):
        rulebook(path)


async def test_a_rule_can_queue_its_workflow(tmp_path, autojump_clock):
    drive = step("drive", "demo.move", duration_ms=700)
    path = rules_that_start(tmp_path, drive, version=2)
    path.write_text(path.read_text() + "queue = true\n")
    async with open_mock(rules=rulebook(path)) as host:
        host.runtime.start(workflow(drive, id="first", version=2))
        await trio.sleep(0.1)
        host.engine.report(SenseReport(speech=True))
        await trio.sleep(0.1)
        assert [run.state for run in host.runtime.list_runs()] == ["running", "queued"]


def test_a_rules_workflow_may_be_yaml_and_its_mistakes_have_lines(tmp_path):
    path = rules_that_start(tmp_path, step("it", "demo.move"))
    path.write_text(path.read_text().replace("workflow.json", "w.yaml"))
    text = "workflow_schema_version: 3\nid: w\nname: W\nworkflow:\n- do: demo.move\n"
    (tmp_path / "w.yaml").write_text(text)
    assert rulebook(path).rules.workflows["go"].id == "w"
    (tmp_path / "w.yaml").write_text(text + "- do: demo.mvoe")
    with pytest.raises(RoboArcError, match=r"w\.yaml:6: node 'mvoe-3'"):
        rulebook(path)
