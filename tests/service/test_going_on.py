"""The routes that act on every run, and those that take up what a run left."""

import pytest

from roboarc.client import Refused
from tests.helpers.served import serve_process
from tests.helpers.support import wait_until
from tests.helpers.workflows import ask, node, one_step, save, sequence, step, workflow

MOVE = one_step("demo.move", duration_ms=600_000, stop_ms=0)


async def test_all_runs_are_paused_continued_and_cancelled_at_once(served):
    client, runtime = served.client, served.host.runtime
    runs = [runtime.start(MOVE) for _ in range(3)]
    assert [it.state for it in (await client.pause_all()).runs][1:] == ["paused"] * 2
    continued = (await client.continue_all()).runs
    assert [it.state for it in continued] == ["running", "queued", "queued"]
    assert [it.run_id for it in (await client.cancel_all()).runs] == [it.run_id for it in runs]
    await runtime.idle()
    assert [run.state for run in runs] == ["canceled"] * 3
    assert [run.last_seq for run in runs[1:]] == [5, 5]  # Neither was ever admitted.
    assert all("test at" in run.canceled_by for run in (await client.runs()).runs)


async def test_a_run_that_may_not_queue_is_a_409(served):
    await served.client.start(MOVE, queue=False)
    with pytest.raises(Refused, match="would have to wait for base") as refused:
        await served.client.start(MOVE, queue=False)
    assert refused.value.status == 409


async def test_what_remains_is_planned_refused_and_then_taken_up_once(served):
    client, runtime = served.client, served.host.runtime
    failing = node("laps", "repeat", count=1, child=step("jam", "demo.fail", message="jammed"))
    old = (await runtime.run(workflow(failing))).run_id
    plan = await client.remaining(old)
    assert ([it.node_id for it in plan.unfinished], plan.choices) == (["jam"], ["redo", "skip"])
    with pytest.raises(Refused, match=r"'jam' .* failed: jammed") as refused:
        await client.resubmit(old, remaining=True)
    assert (refused.value.status, len(runtime.list_runs())) == (409, 1)

    asked = {"remaining": True, "unfinished": "skip"}
    new = (await client.resubmit(old, **asked, idempotency_key="k")).run_id
    assert (await runtime.get_run(new).result()).state == "succeeded"
    assert (await client.resubmit(old, **asked, idempotency_key="k")).run_id == new
    with pytest.raises(Refused, match=new) as refused:
        await client.resubmit(old, **asked)
    assert refused.value.status == 409


@pytest.mark.parametrize("query", ["remainig=true", "remaining=true&unfinished=maybe"])
async def test_a_misspelt_request_does_not_start_from_the_beginning(served, query):
    old = (await served.host.runtime.run(one_step("demo.fail", message="jammed"))).run_id
    assert (await served.http.post(f"/runs/{old}/resubmit?{query}")).status_code == 422
    assert len(served.host.runtime.list_runs()) == 1


async def test_an_unknown_run_is_a_404(served):
    assert (await served.http.get("/runs/run-x/remaining")).status_code == 404
    assert (await served.http.post("/runs/run-x/resubmit")).status_code == 404


def test_an_operator_opens_the_door_that_a_prompt_asks_for_and_goes_on(tmp_path):
    (library := tmp_path / "library").mkdir()
    save(library, sequence(ask("swap"), step("on", "demo.instant_success")))
    (config := tmp_path / "site.toml").write_text(
        '[senses.door_open]\ntype = "boolean"\nmax_age_ms = 600000\n\n'
        '[[interlocks]]\nid = "door"\nrequire = { field = "door_open", op = "is_false" }\n'
    )
    tokens = {"ROBOARC_TOKEN": "full", "ROBOARC_OPERATOR_TOKEN": "operator"}
    operator = {"Authorization": "Bearer operator"}
    with serve_process("--workflows", library, "--profile-config", config, env=tokens) as host:
        http = host.http
        http.post("/senses", json={"door_open": False}).raise_for_status()
        run_id = http.post("/runs?workflow=test", headers=operator).json()["run_id"]
        (prompt,) = wait_until(lambda: http.get("/prompts").json())
        http.post("/senses", json={"door_open": True})
        wait_until(lambda: http.get("/status").json()["operator_may_resume"])
        assert http.post("/resume", headers=operator).status_code == 409
        http.post("/senses", json={"door_open": False})
        answer = f"/prompts/{prompt['id']}/answer"
        http.post(answer, json={"answer": "yes"}, headers=operator).raise_for_status()
        http.post("/resume", headers=operator).raise_for_status()
        http.post("/runs/continue", headers=operator).raise_for_status()
        assert host.result(run_id)["state"] == "succeeded"
