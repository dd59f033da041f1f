"""A host's side of a fleet: a claim starts at most one run, and only while the robot is ready."""

import random
import shutil
import sqlite3
from contextlib import asynccontextmanager, closing, suppress

import pytest
import trio

from roboarc.client import Refused
from roboarc.contracts.claims import NO_WORKER
from roboarc.execution.idle import when_idle
from roboarc.fleet.claims import Claims, Forgotten, Unfit
from roboarc.fleet.file import read_fleet
from roboarc.fleet.missions import Order
from roboarc.fleet.overview import look_at
from roboarc.robot.plugins import load_profile
from roboarc.service.library import WorkflowFolder
from roboarc.service.routes import claims as routes
from roboarc.store import retention
from roboarc.store.options import StoreOptions
from roboarc.workflow.files import parse_workflow
from tests.helpers.fleet import TRIP
from tests.helpers.fleet_file import fleet_file
from tests.helpers.served import serve_in_process, serve_process
from tests.helpers.support import eventually, require_module

SHORT, LONG = Order("trip"), Order("trip", {"ms": "5m", "stop_ms": 5})
MOVE = '{"do": "demo.move", "args": {"duration_ms": 300000, "stop_ms": 5}}'


def local(tree, name="local", more=""):
    head = f'"workflow_schema_version": 3, "id": "{name}", "name": "Local"{more}'
    return parse_workflow(f'{{{head}, "workflow": {tree}}}')


@pytest.fixture
def library(tmp_path):
    (folder := tmp_path / "workflows").mkdir()
    (folder / "trip.yaml").write_text(TRIP)
    return folder


@pytest.fixture
def host(tmp_path, library):
    """Opens a host on a store. It has `claims`, as a worker would."""

    @asynccontextmanager
    async def open_it(store="store.db"):
        folder = WorkflowFolder(library, load_profile("mock"), None, None)
        options = StoreOptions(path=tmp_path / store)
        async with serve_in_process(library=folder, store=options) as served:
            served.claims = Claims(served.client)
            while not await served.host.store.newest_mark():
                await trio.sleep(0.01)
            yield served

    return open_it


async def begin(served, order=LONG):
    return await served.claims.start(await served.claims.claim(order, "m"))


async def test_a_claim_keeps_the_robot_moves_nothing_and_starts_one_run(host):
    async with host() as served:
        claim = await served.claims.claim(LONG, "ward 7/a")
        with pytest.raises(Refused, match="about to start"):
            await served.claims.claim(LONG, "another")
        assert served.host.runtime.list_runs() == []

        first, again = await served.claims.start(claim), await served.claims.start(claim)

        assert [run.run_id for run in served.host.runtime.list_runs()] == [first.run.run_id]
        assert (again.open, again.run.run_id) == (False, first.run.run_id)
        assert (await served.claims.readiness()).claims == [claim.key]


@pytest.mark.parametrize("closed_by", ["cancel", "time", "restart"])
async def test_a_closed_claim_starts_nothing(host, monkeypatch, closed_by):
    monkeypatch.setattr(routes, "OPEN_S", 0 if closed_by == "time" else 60)
    monkeypatch.setattr(routes, "FRESH_S", 60)

    async def check(served):
        late = await served.claims.start(claim)
        assert (late.open, late.run, (await served.client.runs()).runs) == (False, None, [])

    async with host() as served:
        claim = await served.claims.claim(LONG, "m")
        if closed_by == "cancel":
            await served.claims.cancel(claim.key)
        if closed_by != "restart":
            await check(served)
    async with host() as served:
        await check(served)


async def test_a_start_that_was_long_on_its_way_is_refused_and_may_be_decided_again(host):
    async with host() as served:
        claim = await served.claims.claim(LONG, "m")
        late = await served.http.post(f"/claims/{claim.key}/start", params={"seen": claim.ts - 2})
        assert (late.status_code, served.host.runtime.list_runs()) == (409, [])
        assert (await served.claims.start(await served.claims.read(claim.key))).run


OBSTACLES = {
    "it is stopped": lambda host: host.runtime.stop_all("test"),
    "'Local' is running": lambda host: host.runtime.start(local(MOVE)),
    "start_when does not hold": lambda host: host.senses.report({"battery": 5}),
    "A person stopped it": lambda host: host.arbiter.standstill.begin("A person stopped it"),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
async def test_an_obstacle_refuses_a_claim_and_one_that_comes_later_closes_it(host, obstacle):
    async with host() as served:
        claim = await served.claims.claim(LONG, "m")
        OBSTACLES[obstacle](served.host)
        with pytest.raises(Refused, match=obstacle):
            await served.claims.start(claim)
        with pytest.raises(Refused, match=obstacle):
            await served.claims.claim(LONG, "m")
        closed = await served.claims.read(claim.key)
        assert (closed.open, closed.run) == (False, None)
        assert obstacle in (await served.claims.check(LONG)).obstacle


async def test_a_part_that_may_be_moving_keeps_every_mission_away(host):
    async with host() as served:
        stuck = served.host.runtime.start(local('{"do": "demo.stuck_action"}'))
        await eventually(lambda: stuck.last_seq > 1)
        stuck.cancel()
        await stuck.result()
        assert "arm may still be moving" in (await served.claims.readiness()).obstacle


@pytest.mark.parametrize("has_checkpoint", [True, False])
async def test_an_idle_run_is_no_obstacle_if_it_can_make_way(host, has_checkpoint):
    dock = local(f'[{{"type": "checkpoint"}}, {MOVE}]' if has_checkpoint else MOVE, "dock")
    async with host() as served, when_idle(served.host.runs, lambda: dock, served.host.log):
        await served.claims.read((await begin(served, SHORT)).key, wait=True)
        await eventually(served.host.runs.under_way)
        assert ((await served.claims.readiness()).obstacle is None) == has_checkpoint
        if has_checkpoint:
            second = await begin(served, SHORT)
            assert (await served.host.runtime.get_run(second.run.run_id).result()).error is None


async def test_a_worker_that_has_gone_is_missed(host, monkeypatch, tmp_path):
    require_module("temporalio")
    from roboarc.fleet.desk import open_desk

    async with host() as served:
        fleet = read_fleet(fleet_file(tmp_path, ann=served.url))

        async def said():
            async with open_desk(fleet) as desk:
                row = await look_at(fleet.robot("ann"), served.client, 60)
                return await desk.obstacles(), NO_WORKER in " ".join(row.notes())

        assert await said() == ({"ann": NO_WORKER}, False)
        await served.claims.readiness(as_worker=True)
        assert await said() == ({}, False)
        monkeypatch.setattr(routes, "WORKER_SILENCE_S", 0)
        assert await said() == ({"ann": NO_WORKER}, True)


async def test_a_run_that_waits_for_its_senses_is_no_obstacle(host):
    when_low = ', "start_when": {"field": "battery", "op": "lt", "value": 10}'
    async with host() as served:
        served.host.runtime.start(local(MOVE, more=when_low))
        assert (await begin(served)).run.state == "running"


async def test_an_order_that_the_robot_can_never_run_is_told_from_one_that_must_wait(host):
    async with host() as served:
        served.host.runtime.stop_all("test")
        for order in (
            Order("trap"),
            Order("trip", {"ms": -1}),
            Order("trip", {"tag": "x" * 2**20}),
        ):
            with pytest.raises(Unfit):
                await served.claims.claim(order, "m")


@pytest.mark.parametrize("loss", ["another store", "an older copy", "old runs deleted"])
async def test_a_store_that_may_lack_the_run_does_not_say_that_it_never_began(host, tmp_path, loss):
    store = tmp_path / "store.db"
    async with host():
        pass
    shutil.copy(store, tmp_path / "backup.db")
    async with host() as served:
        claim = await begin(served, SHORT)
        await served.claims.read(claim.key, wait=True)
    async with host() as served:
        assert (await served.claims.read(claim.key)).run.state == "succeeded"
    if loss == "an older copy":
        shutil.copy(tmp_path / "backup.db", store)
    if loss == "old runs deleted":
        with closing(sqlite3.connect(store)) as db, db:
            retention._prune(db, retention._newest_mark(db, by=1e9))
    async with host("other.db" if loss == "another store" else "store.db") as served:
        with pytest.raises(Forgotten):
            await served.claims.read(claim.key)


async def test_an_end_is_not_told_until_it_is_on_disk(host, monkeypatch):
    def fail(*_):
        raise sqlite3.DatabaseError("database or disk is full")

    async with host() as served:
        claim = await begin(served)
        with monkeypatch.context() as patch:
            patch.setattr("roboarc.store.queries.put_standing", fail)
            served.host.runtime.get_run(claim.run.run_id).cancel()
            with pytest.raises(Refused, match="cannot record that"):
                await served.claims.read(claim.key, wait=True)
        assert (await served.claims.read(claim.key)).run.state == "canceled"


def test_the_operators_token_is_enough_for_a_worker_but_sends_no_workflow(tmp_path, library):
    env = {"ROBOARC_TOKEN": "full", "ROBOARC_OPERATOR_TOKEN": "less"}
    with serve_process("--workflows", library, "--store", tmp_path / "s.db", env=env) as host:
        host.http.headers["Authorization"] = "Bearer less"
        assert host.http.post("/claims", content=b"{}").status_code == 403
        claim = host.http.post("/claims?workflow=trip&input.ms=5m").json()
        path = f"/claims/{claim['key']}"
        assert host.http.post(f"{path}/start", params={"seen": claim["ts"]}).json()["run"]
        assert host.http.post(f"{path}/cancel").json()["run"]["state"] in ("canceling", "canceled")


@pytest.mark.parametrize("seed", range(3))
async def test_requests_in_any_order_start_each_claim_at_most_once(host, monkeypatch, seed):
    """Workers that know nothing of each other repeat and cross their requests, through restarts."""
    dice, claims, runs, never = random.Random(seed), [], {}, set()
    monkeypatch.setattr(routes, "OPEN_S", 0.1)
    monkeypatch.setattr(routes, "FRESH_S", 60)

    async def act(served):
        await trio.sleep(dice.uniform(0, 0.01))
        old = dice.choice(claims[-2:] * 20 + claims) if claims else None
        verb = (
            dice.choice(["claim", "start", "start", "cancel", "read", "stop"]) if old else "claim"
        )
        with suppress(Refused):
            if verb == "stop":
                served.host.runtime.stop_all("test")
                return served.host.runtime.resume("test")
            if verb == "claim":
                order = Order("trip", {"stop_ms": 1})
                return claims.append(await served.claims.claim(order, "m"))
            said = await getattr(served.claims, verb)(old if verb == "start" else old.key)
            if said.run:
                assert runs.setdefault(said.key, said.run.run_id) == said.run.run_id
            elif not said.open:
                never.add(said.key)
        assert len(served.host.runs.active) <= 1
        return None

    for _ in range(3):
        async with host() as served:
            for _ in range(20):
                async with trio.open_nursery() as nursery:
                    for _ in range(4):
                        nursery.start_soon(act, served)
            stored = {run.run_id for run in (await served.client.runs(limit=1000)).runs}
    assert runs
    assert never
    assert (never & runs.keys(), stored) == (set(), set(runs.values()))
