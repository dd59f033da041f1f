"""Requests that pile up at a frozen host are read in any order. The last that was made holds."""

import time
from contextlib import ExitStack, closing
from dataclasses import replace
from http.client import HTTPConnection
from json import dumps

import httpx
import pytest
import trio

from roboarc import Stopped
from roboarc.assembly import open_host
from roboarc.robot.plugins import load_profile
from roboarc.service.routes.robot import Seen, robot_routes
from roboarc.service.routes.routing import Refusal, RouteRequest
from tests.helpers.served import serve_process
from tests.helpers.support import frozen, wait_until
from tests.helpers.workflows import cancel_after, one_step, one_step_json

DRIVE = one_step_json("demo.move", duration_ms=600_000, stop_ms=1)
ROUNDS = 8


@pytest.fixture(scope="module")
def host():
    with serve_process() as served:
        yield served


def pile_up(host, *requests):
    """Send these to the host while it is frozen, each on a connection of its own."""
    url = httpx.URL(host.url)
    with ExitStack() as stack:
        links = [stack.enter_context(closing(HTTPConnection(url.host, url.port))) for _ in requests]
        for link in links:
            link.request("GET", "/api/v1/health")
            link.getresponse().read()
        with frozen(host.process):
            for link, (path, *body) in zip(links, requests, strict=True):
                link.request("POST", f"/api/v1{path}", *map(dumps, body))
            time.sleep(0.05)  # The kernel times arrivals only to within 10 ms.
        return [link.getresponse().status for link in links]


def test_resume_start_and_stop_leave_the_robot_stopped(host):
    for _ in range(ROUNDS):
        host.http.post("/stop")
        pile_up(host, ["/resume"], ["/runs", DRIVE], ["/stop"])
        wait_until(lambda: host.verdict() != "requested")
        assert host.verdict() == "confirmed"
    assert host.http.post("/resume").status_code == 200


def test_continue_and_pause_leave_the_run_paused(host):
    host.http.post("/resume")
    path = f"/runs/{host.start(DRIVE)}"
    for _ in range(ROUNDS):
        host.http.post(f"{path}/pause")
        pile_up(host, [f"{path}/continue"], [f"{path}/pause"])
        assert host.http.get(path).json()["state"] in ("pausing", "paused")
    assert host.http.post(f"{path}/continue").json()["accepted"]
    host.http.post(f"{path}/cancel")


def test_a_resume_that_the_network_held_up_lifts_only_what_it_had_seen(host):
    host.http.post("/stop")
    seen = host.http.get("/status").json()["ts"]
    host.http.post("/stop")
    assert host.http.post("/resume", params={"seen": seen}).status_code == 409
    seen = host.http.get("/status").json()["ts"]
    assert not host.http.post("/resume", params={"seen": seen}).json()["stopped"]
    host.http.post("/stop")
    host.http.post("/resume")
    assert host.http.post("/runs", json=DRIVE, params={"seen": seen}).status_code == 409


async def test_what_was_seen_at_a_host_whose_clock_was_ahead_undoes_nothing(autojump_clock):
    """As when a computer crashes, and comes back with an earlier date."""
    async with open_host(load_profile("mock")) as host:
        ahead = host.runtime.status().ts + 86_400
        await cancel_after(1, host.runtime.start(one_step("demo.stuck_action")))
        host.runtime.stop_all()
        await trio.sleep(1)
        now = trio.current_time()
        late = RouteRequest("Ada", "full", {"name": "arm"}, Seen(ahead), None, {}, None, {}, now)
        routes = {each.path.split("/")[-1]: each.handler for each in robot_routes(host)}
        with pytest.raises(Refusal, match="409"):
            routes["release"](late)
        for resume in (lambda: routes["resume"](late), lambda: host.runtime.resume(seen=ahead)):
            with pytest.raises(Stopped, match="before the latest stop"):
                resume()
        host.runtime.resume(seen=host.runtime.status().ts)


async def test_a_release_does_not_lift_a_quarantine_that_came_after_it(autojump_clock):
    async with open_host(load_profile("mock")) as host:
        (route,) = (each for each in robot_routes(host) if each.path.endswith("/release"))
        now = trio.current_time()
        late = RouteRequest("Ada", "full", {"name": "arm"}, Seen(), None, {}, None, {}, now)
        await cancel_after(1, host.runtime.start(one_step("demo.stuck_action")))
        with pytest.raises(Refusal, match="409"):
            route.handler(late)
        await trio.sleep(1)
        assert route.handler(replace(late, arrived_at=trio.current_time())).released


def test_a_start_that_was_sent_before_a_pause_is_refused_only_if_it_would_undo_it(host):
    host.http.post("/resume")
    run_id = host.start(DRIVE)
    late = {"seen": host.http.get("/status").json()["ts"]}
    host.http.post(f"/runs/{run_id}/pause")
    assert host.http.post("/runs", json=one_step_json(), params=late).status_code == 201
    host.http.post(f"/runs/{run_id}/cancel")
    host.result(run_id)
    assert host.http.post("/runs", json=one_step_json(), params=late).status_code == 409
    assert host.http.get("/status").json()["standstill"]
