import json

import jsonschema
import pytest

from roboarc.client import Refused
from roboarc.execution.runtime import RuntimeConfig
from tests.helpers.served import serve_in_process
from tests.helpers.support import eventually
from tests.helpers.workflows import one_step, one_step_json


async def test_health_has_the_body_that_existing_clients_expect(served):
    reply = await served.http.get("/health")
    assert reply.json() == {"status": "ok", "service": "roboarc-runtime", "api_version": 1}


async def test_the_profile_lists_exactly_the_capabilities(served):
    profile, manifests = await served.client.profile(), await served.client.capabilities()
    assert profile.id == "mock"
    assert profile.capabilities == [manifest.ref for manifest in manifests] != []


async def test_negative_reports_are_a_200(served):
    body = one_step_json("demo.instant_sucess")
    validation = await served.http.post("/workflows/validate", json=body)
    compatibility = await served.http.post("/workflows/compatibility", json=body)
    assert (validation.status_code, compatibility.status_code) == (200, 200)
    assert [issue["code"] for issue in validation.json()["issues"]] == ["capability_missing"]
    assert compatibility.json()["nodes"]["step"]["status"] == "missing"
    assert (await served.client.validate(one_step())).valid
    assert (await served.client.compatibility(one_step())).compatible
    assert served.host.runtime.list_runs() == []


async def test_replies_fit_the_schemas_of_existing_clients(served, shared):
    def check(name, instances):
        schema = json.loads((shared / f"samples/schemas/{name}.schema.json").read_text())
        assert instances
        for instance in instances:
            jsonschema.validate(instance, schema)

    http, body = served.http, (shared / "samples/workflows/mock-demo.json").read_bytes()
    run_id = (await http.post("/runs", content=body)).json()["run_id"]
    assert (await served.host.runtime.get_run(run_id).result()).state == "succeeded"
    check("runtime-event", (await http.get(f"/runs/{run_id}/events")).json())
    check("robot-profile", [(await http.get("/profile")).json()])
    check("capability-manifest", (await http.get("/capabilities")).json())
    for name, path in [("validation", "validate"), ("compatibility", "compatibility")]:
        check(f"{name}-report", [(await http.post(f"/workflows/{path}", content=body)).json()])


async def test_stop_cancels_a_run_pauses_the_next_and_latches_until_resumed(served):
    client = served.client
    move = one_step("demo.move", duration_ms=600_000, stop_ms=0, version=1)
    run_ids = [(await client.start(move)).run_id for _ in range(2)]
    latch = await client.stop()
    assert (latch.stopped, latch.active_runs) == (True, run_ids[:1])
    await served.host.runtime.stop_verdict()
    assert [(await client.run(run_id)).state for run_id in run_ids] == ["canceled", "paused"]

    with pytest.raises(Refused, match="resumed") as refusal:
        await client.start(one_step(version=1))
    assert refusal.value.status == 409
    assert (await client.resources()).stopped

    assert not (await client.resume()).stopped
    assert (await client.start(one_step(version=1))).state == "running"


async def test_a_resource_shows_its_owner_then_its_quarantine_until_released():
    async with serve_in_process(config=RuntimeConfig(cleanup_ms=20)) as served:
        client = served.client

        async def arm():
            return {each.name: each for each in (await client.resources()).resources}["arm"]

        run_id = (await client.start(one_step("demo.stuck_action"))).run_id
        await eventually(lambda: served.host.arbiter.holder("arm"))
        assert (await arm()).owner.run_id == run_id
        assert not (await client.release("arm")).released

        await client.cancel(run_id)
        await served.host.runtime.idle()
        cause = (await arm()).quarantine
        assert (cause.run_id, cause.code) == (run_id, "cancellation_incomplete")

        assert (await client.release("arm")).released
        assert (await arm()).quarantine is None


async def test_releasing_a_misspelt_resource_offers_the_nearest(served):
    with pytest.raises(Refused, match="Did you mean 'arm'") as refusal:
        await served.client.release("arn")
    assert refusal.value.status == 404
