"""What the operator's token may do, and that all else is refused."""

import re

import pytest

from roboarc.client import Client
from roboarc.errors import RoboArcError
from roboarc.service.transport.server import listen
from tests.helpers.served import serve_process
from tests.helpers.support import wait_until
from tests.helpers.workflows import ask, one_step_json, save

FULL, OPERATOR = "the/full=token", "the/operators=token"
AS_OPERATOR = {"Authorization": f"Bearer {OPERATOR}"}
ALLOWED = {
    "/tables",
    "/runs",
    "/runs/{run_id}/cancel",
    "/runs/{run_id}/pause",
    "/runs/{run_id}/continue",
    "/runs/{run_id}/resubmit",
    "/runs/cancel",
    "/runs/pause",
    "/runs/continue",
    "/prompts/{prompt_id}/answer",
    "/stop",
    "/readiness",
    "/claims",
    "/claims/{key}/start",
    "/claims/{key}/cancel",
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    save(folder, ask("q"), outputs={"by": "q.answered_by"})
    tokens = {"ROBOARC_TOKEN": FULL, "ROBOARC_OPERATOR_TOKEN": OPERATOR}
    with serve_process("--workflows", folder, env=tokens) as served:
        yield served
        assert FULL not in served.stderr()
        assert OPERATOR not in served.stderr()


def test_every_route_but_these_few_is_refused(host):
    taken = set()
    for path, operations in host.http.get("/openapi.json").json()["paths"].items():
        path = path.removeprefix("/api/v1")
        for method in operations:
            reply = host.http.request(method, re.sub("{.*?}", "x", path), headers=AS_OPERATOR)
            assert reply.status_code != 401
            if method == "get":
                assert reply.status_code != 403, path
            elif reply.status_code != 403:
                taken.add((method, path))
    assert taken == {("post", path) for path in ALLOWED}
    assert host.http.post("/resume").status_code == 200


@pytest.mark.parametrize("query", ["", "?workflow=test", "?workflow="])
def test_a_workflow_of_its_own_is_refused(host, query):
    before = host.http.get("/runs").json()
    reply = host.http.post(f"/runs{query}", json=one_step_json(), headers=AS_OPERATOR)
    assert (reply.status_code, host.http.get("/runs").json()) == (403, before)


async def test_it_starts_from_the_library_and_the_trace_says_who_answered(host):
    async with Client(host.url, token=OPERATOR, name="tablet") as client:
        async with client.follow_log() as updates:
            assert (await anext(updates)).log_id
        run_id = (await client.start("test")).run_id
        (prompt,) = wait_until(lambda: host.http.get("/prompts").json())
        await client.answer(prompt["id"], "yes")
    assert host.result(run_id)["output"] == {"by": "tablet at 127.0.0.1 (operator)"}


def test_a_token_in_the_query_counts_for_nothing(host):
    reply = host.http.post("/stop", params={"token": FULL}, headers={"Authorization": ""})
    assert (reply.status_code, FULL in reply.text) == (401, False)


@pytest.mark.parametrize("full", ["", OPERATOR])
def test_an_operators_token_that_would_limit_nobody_is_refused(monkeypatch, full):
    monkeypatch.setenv("ROBOARC_TOKEN", full)
    monkeypatch.setenv("ROBOARC_OPERATOR_TOKEN", OPERATOR)
    with pytest.raises(RoboArcError, match="limits nobody"):
        listen("127.0.0.1", 0)


def test_it_resubmits_only_the_librarys_own_document(host):
    def resubmit(**start):
        run_id = host.http.post("/runs", **start).json()["run_id"]
        host.http.post(f"/runs/{run_id}/cancel")
        host.result(run_id)
        return host.http.post(f"/runs/{run_id}/resubmit", headers=AS_OPERATOR).status_code

    assert resubmit(json=one_step_json() | {"id": "test"}) == 403
    assert resubmit(params={"workflow": "test"}) == 201
    host.http.post("/runs/cancel")
