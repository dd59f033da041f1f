"""Checking a large workflow holds up no stop."""

import threading

import pytest
import trio

from roboarc import Runtime
from roboarc.service.routes import routing
from tests.helpers.support import eventually
from tests.helpers.workflows import document, for_each, list_of, sequence, step

LARGE = document(sequence(*(step(f"s{n}", "demo.instant_success") for n in range(300))))
LOOP = document(
    for_each("each", "inputs.all", "one", step("s", "demo.instant_success")),
    inputs={"all": list_of("integer", default=[1])},
)


@pytest.mark.parametrize(
    ("path", "body", "owner", "slow_part", "status"),
    [
        ("/workflows/validate", LARGE, routing, "decode_body", 200),
        ("/workflows/validate", LARGE, Runtime, "validate", 200),
        ("/workflows/compatibility", LARGE, Runtime, "compatibility", 200),
        ("/runs", LARGE, Runtime, "validate", 409),
        ("/workflows/validate", LOOP, Runtime, "validate", 200),
        ("/runs", LOOP, Runtime, "validate", 409),
    ],
)
async def test_a_stop_overtakes_the_check_of_a_large_workflow(
    served, monkeypatch, path, body, owner, slow_part, status
):
    began, stopped, real = threading.Event(), threading.Event(), getattr(owner, slow_part)

    def until_the_stop_is_answered(*arguments):
        began.set()
        assert stopped.wait(20)
        return real(*arguments)

    async def send():
        assert (await served.http.post(path, json=body)).status_code == status

    monkeypatch.setattr(owner, slow_part, until_the_stop_is_answered)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(send)
        await eventually(began.is_set)
        assert (await served.client.stop()).stopped
        stopped.set()
    assert not served.host.runtime.list_runs()
