import pytest

from roboarc.client import Client, Refused
from roboarc.robot.plugins import load_profile
from roboarc.workflow.input_limits import input_limits
from tests.helpers.served import serve_process
from tests.helpers.support import call
from tests.helpers.workflows import (
    calling,
    for_each,
    list_of,
    node,
    object_of,
    one_step_json,
    sequence,
    step,
    when,
    workflow,
)

GREET = """\
workflow_schema_version: 2
id: hello
name: Say hello
inputs:
  who: {type: string, default: stranger}
workflow:
  id: echo
  type: capability
  capability: {id: demo.instant_success, version: 1}
  bind: {value: inputs.who}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    (folder / "greet.yaml").write_text(GREET)
    (folder / "other.yml").write_text(GREET.replace("hello", "fly").replace("demo.", "drone."))
    for ignored in ("workflow.schema.json", ".greet.yaml", "notes.txt"):
        (folder / ignored).write_text("{}")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serve_process("--workflows", folder) as server:
        yield server


async def test_the_folder_is_listed_with_inputs_and_what_this_robot_cannot_run(server):
    async with Client(server.url) as client:
        hello, fly = (await client.workflows()).workflows
    assert (hello.id, hello.valid, hello.inputs["who"].default) == ("hello", True, "stranger")
    assert (fly.valid, fly.issues[0].code) == (False, "capability_missing")
    assert "other.yml:9: node 'echo', capability:" in server.stderr()


async def test_a_workflow_starts_by_its_id_as_it_was_when_the_host_started(server, folder):
    (folder / "greet.yaml").unlink()
    async with Client(server.url) as client:
        run_id = (await client.start("hello", {"who": "Ada"})).run_id
        assert server.result(run_id)["state"] == "succeeded"
        events = await client.events(run_id)
    assert next(e.data["output"] for e in events if e.type == "node.finished") == {"value": "Ada"}


@pytest.mark.parametrize(
    ("query", "body", "status", "said"),
    [
        ("workflow=helo", None, 404, "Did you mean 'hello'?"),
        ("workflow=other.yml", None, 404, "It has fly, hello"),
        ("workflow=hello", one_step_json(), 422, "not both"),
        ("workflow=", one_step_json(), 422, "workflow: an id is a letter"),
        ("workflow=hello&input.whom=Ada", None, 422, "unknown_input"),
        ("workflow=fly", None, 422, "capability_missing"),
        ("", None, 422, "there is nothing in it"),
    ],
)
def test_a_refused_start_starts_nothing(server, query, body, status, said):
    before = len(server.http.get("/runs").json()["runs"])
    reply = server.http.post(f"/runs?{query}", json=body)
    assert reply.status_code == status
    assert said in reply.text
    assert len(server.http.get("/runs").json()["runs"]) == before


def test_openapi_has_the_library(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    start = paths["/api/v1/runs"]["post"]
    assert "workflow" in [parameter["name"] for parameter in start["parameters"]]
    assert not start["requestBody"]["required"]
    assert "get" in paths["/api/v1/workflows"]


async def test_a_host_without_a_folder_offers_none(served):
    assert (await served.client.workflows()).workflows == []
    with pytest.raises(Refused, match="--workflows DIR"):
        await served.client.start("hello")


def test_a_host_does_not_start_on_a_folder_with_mistakes(tmp_path):
    assert "there is no workflow" in call("serve", "--workflows", tmp_path).stderr
    for name, text in {"a": GREET, "b": GREET, "c": GREET.replace("name:", "nmae:")}.items():
        (tmp_path / f"{name}.yaml").write_text(text)
    done = call("serve", "--workflows", tmp_path)
    assert done.exit_code == 2
    assert done.stderr.replace(f"{tmp_path}/", "").splitlines() == [
        "error: b.yaml:2: id: a.yaml has this id too.",
        "error: c.yaml:3: nmae: unknown key. Did you mean 'name'?",
    ]


def test_an_inputs_limits_are_those_of_each_step_that_is_sure_to_be_given_it():
    def weigh(name, reference):
        return step(name, "demo.weigh", bind={"slot": reference})

    inner = {"n": {"type": "integer", "maximum": 50}}
    root = sequence(
        for_each("all", "inputs.vials", "vial", weigh("a", "vial.slot")),
        calling("call", weigh("b", "inputs.n"), bind={"n": "inputs.spare"}, inputs=inner),
        when("if", "inputs.maybe", "gt", 0, weigh("c", "inputs.maybe")),
        node("rest", "wait", bind={"duration_ms": "inputs.soak"}),
    )
    inputs = {name: {"type": "integer"} for name in ("spare", "maybe")}
    inputs |= {"vials": list_of(object_of(slot="integer")), "soak": {"type": "duration_ms"}}
    assert input_limits(workflow(root, inputs=inputs), load_profile("mock")) == {
        "vials.slot": (1, 96),
        "spare": (1, 50),
        "soak": (None, 86_400_000),
    }
