import json
from pathlib import Path

import pytest

import roboarc
from roboarc.contracts.workflow import walk
from tests.helpers.served import serve_in_process, serve_process
from tests.helpers.support import call
from tests.helpers.support import roboarc as run_command
from tests.helpers.workflows import document, json_lines

MOVE = {"id": "go", "do": "demo.move"}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, root):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(document(root)))


def calling(path, **keys):
    return {"type": "call", "workflow": path, **keys}


def refusal(name):
    with pytest.raises(roboarc.MalformedWorkflow) as refused:
        roboarc.load_workflow(name)
    return str(refused.value)


def test_a_path_is_relative_to_the_file_that_has_it_and_a_bundle_needs_no_file():
    write("top.json", calling("parts/middle.yaml", id="a"))
    write("parts/middle.yaml", calling("last.json", id="b"))
    write("parts/last.json", MOVE)
    loaded = roboarc.load_workflow("top.json")
    assert [node.id for node in walk(loaded.workflow)] == ["a", "a/b", "a/b/go"]
    assert roboarc.parse_workflow(call("bundle", "top.json").stdout) == loaded


async def test_a_host_opens_no_file_for_a_request():
    write("move.json", MOVE)
    async with serve_in_process() as served:
        for route in ("/runs", "/workflows/validate"):
            reply = await served.http.post(route, json=document(calling("move.json")))
            assert reply.status_code == 422
            assert "roboarc bundle" in reply.text


def test_a_cycle_is_named_even_through_a_link():
    write("a.json", calling("b.json"))
    write("b.json", calling("link.json"))
    Path("link.json").symlink_to("a.json")
    assert refusal("a.json") == (
        "b.json:1: node 'call-1', workflow: "
        "a workflow cannot call itself: a.json -> b.json -> link.json."
    )


def test_a_missing_file_is_named_at_the_call():
    write("top.json", calling("delivr.json"))
    write("deliver.json", MOVE)
    assert "there is no file 'delivr.json'. Did you mean 'deliver.json'?" in refusal("top.json")


def test_a_file_that_is_called_twice_has_its_mistakes_once_and_at_its_own_lines():
    write("top.json", [calling("part.yaml"), calling("part.yaml")])
    part = "workflow_schema_version: 3\nid: p\nname: P\nworkflow:\n- do: demo.move\n- do: demo.mvoe"
    Path("part.yaml").write_text(part)
    (said,) = call("validate", "top.json").stderr.splitlines()
    assert said.startswith("error: part.yaml:6: node 'call-2/mvoe-3'")


def test_calls_nest_eight_deep_and_no_more():
    write("0.json", MOVE)
    for level in range(1, 10):
        write(f"{level}.json", calling(f"{level - 1}.json"))
    assert len(list(walk(roboarc.load_workflow("8.json").workflow))) == 9
    assert "calls are nested more than 8 deep" in refusal("9.json")


def test_calls_that_multiply_are_refused_by_their_expanded_size():
    write("0.json", MOVE)
    for level in range(1, 8):
        write(f"{level}.json", [calling(f"{level - 1}.json")] * 20)
    assert "with its calls expanded, a workflow has at most 10,000 nodes" in refusal("7.json")
    write("0.json", {**MOVE, "args": {"text": "x" * 300_000}})
    assert "with its calls expanded, a workflow has at most 4,194,304 bytes" in refusal("1.json")


def test_a_trace_cannot_overwrite_a_called_file():
    write("top.json", calling("part.json"))
    write("part.json", MOVE)
    assert "would overwrite part.json" in call("simulate", "top.json", "--trace=part.json").stderr


def test_a_remote_run_sends_what_it_calls_and_inputs_up_to_the_limit():
    write("move.json", MOVE)
    top = {"inputs": {"note": {"type": "string"}}, "outputs": {"note": "inputs.note"}}
    Path("top.json").write_text(json.dumps(document(calling("move.json"), **top)))
    with serve_process() as server:
        command = ["run", "top.json", "--inputs=in.yaml", "--connect", server.url]
        Path("in.yaml").write_text("note: 25")
        assert "in.yaml:1: The input 'note' must be a string" in call(*command).stderr
        Path("in.yaml").write_text(f"note: {'x' * 59_000}")
        last = json_lines(run_command(*command).stdout)[-1]["data"]
    assert (last["state"], len(last["output"]["note"])) == ("succeeded", 59_000)
