import pytest

from roboarc.client import Refused
from roboarc.service.routes import runs
from tests.helpers.support import eventually
from tests.helpers.workflows import one_step

# Only the query makes it a mission.
LONG_MOVE = one_step("demo.move", duration_ms=600_000, stop_ms=0, version=1)


async def test_missions_queue_by_priority_and_pause(served):
    client, runtime = served.client, served.host.runtime
    first = await client.start(LONG_MOVE, queue=True)
    low = await client.start(LONG_MOVE, queue=True)
    high = await client.start(LONG_MOVE, priority=5)
    assert [run.state for run in (first, low, high)] == ["running", "queued", "queued"]

    assert (await client.pause(first.run_id)).state == "pausing"
    await eventually(lambda: runtime.get_run(first.run_id).state == "paused")
    assert not (await client.pause(first.run_id)).accepted
    assert (await client.run(high.run_id)).state == "queued"  # A paused run keeps what it holds.
    assert (await client.continue_(first.run_id)).state == "running"

    await client.cancel(first.run_id)
    await eventually(lambda: runtime.get_run(high.run_id).state == "running")
    assert (await client.run(low.run_id)).state == "queued"


@pytest.mark.parametrize(
    "query", ["priority=high", "priority=1.5", "priority=99999999999", "queue=2"]
)
async def test_a_bad_place_in_the_queue_is_named(served, query):
    reply = await served.http.post(f"/runs?{query}", json={})
    assert reply.status_code == 422
    assert query.split("=")[0] in reply.text


async def test_the_queue_is_bounded(served, monkeypatch):
    monkeypatch.setattr(runs, "MAX_WAITING_RUNS", 2)
    for _ in range(3):
        await served.client.start(LONG_MOVE, queue=True)
    with pytest.raises(Refused, match="limit of 2 queued or paused runs"):
        await served.client.start(LONG_MOVE, queue=True)
