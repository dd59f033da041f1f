"""`resubmit` never drives without a lease that was asked for, and never does a job twice."""

import pytest

from tests.helpers.served import serve_process
from tests.helpers.support import call
from tests.helpers.workflows import one_step_json

# Only the query makes it a mission.
LONG_MOVE = one_step_json("demo.move", duration_ms=600_000, stop_ms=0, version=1)


@pytest.fixture
def server():
    with serve_process() as server:
        yield server


def refusal(server, run_id):
    before = len(server.http.get("/runs").json()["runs"])
    done = call("resubmit", run_id, "--connect", server.url)
    assert (done.exit_code, len(server.http.get("/runs").json()["runs"])) == (2, before)
    return done.stderr


def test_a_run_that_has_not_ended_is_refused(server):
    moving = server.start(LONG_MOVE, queue="true")
    queued = server.http.post("/runs?queue=true", json=LONG_MOVE).json()["run_id"]
    assert f"roboarc cancel {moving}" in refusal(server, moving)
    assert "is queued" in refusal(server, queued)
    server.http.post(f"/runs/{queued}/pause")
    assert f"roboarc continue {queued}" in refusal(server, queued)


@pytest.mark.parametrize("query", [{}, {"queue": "true"}])
def test_a_run_that_had_a_lease_is_refused(server, query):
    run_id = server.start(LONG_MOVE, lease_ms=50, **query)
    server.result(run_id)
    assert "had a lease of 50 ms" in refusal(server, run_id)
