"""`day/store` is what a killed `roboarc serve` left. It had `day/` as its library, and a fleet."""

from contextlib import asynccontextmanager
from pathlib import Path

import pytest

import roboarc
from roboarc.client import Refused
from roboarc.fleet.claims import Claims, Forgotten
from roboarc.robot.plugins import load_profile
from roboarc.service.library import WorkflowFolder
from roboarc.store.options import StoreOptions
from tests.helpers.served import serve_in_process
from tests.helpers.workflows import events_of, json_lines, quarantined
from tests.stored.copies import unpacked

DAY = Path(__file__).parent / "day"
TAKEN_UP = "run-b5141e7c99bde0307f54171f971d0486"  # The run of `trace.jsonl`.
REMAINDER = "run-be83a543e1803455766e53d92f7bfb23"
MADE_WAY = "run-7c88cb24d5bd410222c056404faf3744"  # The fleet's open mission, in its second drive.
MID_LAP = "run-da725461f58ad8b6fcf38540d1b60cc5"  # It was killed after its second weighing.
KEYED = "run-7113cc3d56c857123a0620a4e1f49d49"  # Queued with the priority 1.
PAUSED = "run-4c7021340e34c0d8a0cc8bb1b2ac2bc4"  # Queued later with the priority 3, and paused.


@pytest.fixture
def store(tmp_path):
    return unpacked("day/store", tmp_path)


@asynccontextmanager
async def serving(store):
    library = WorkflowFolder(DAY, load_profile("mock"), None, None)
    async with serve_in_process(library=library, store=StoreOptions(path=store)) as served:
        yield served


def collected(result):
    return [jar and (jar["label"], jar["grams"]) for jar in result.output["jars"]]


async def test_the_queue_comes_back_paused_and_goes_on_in_its_order(store, autojump_clock):
    async with roboarc.open_runtime(store=store) as runtime:
        runs = {run.run_id: run for run in runtime.active_runs()}
        assert {it: run.state for it, run in runs.items()} == dict.fromkeys(
            [MADE_WAY, KEYED, PAUSED], "paused"
        )
        assert (runtime.resources().stopped, quarantined(runtime)) == (True, [])
        runtime.resume()
        for run in runs.values():
            run.continue_()
        results = [await run.result() for run in runs.values()]
        results.sort(key=lambda it: it.finished_at)
        assert [it.run_id for it in results] == [PAUSED, MADE_WAY, KEYED]
        assert {it.state for it in results} == {"succeeded"}

        assert collected(runs[MADE_WAY].outcome) == [("barley", 12.51), ("spelt", 12.14)]
        begun = [it for it in await events_of(runs[MADE_WAY]) if it.type == "node.started"]
        steps = [(it.node_id, it.data.get("iteration")) for it in begun]
        assert [it for it in steps if it[0] in ("again", "weigh")] == [
            ("weigh", 1),
            ("again", 2),
            ("weigh", 2),
        ]


@pytest.mark.parametrize(("choice", "second"), [("redo", ("bean", 12.74)), ("skip", None)])
async def test_a_run_that_died_in_mid_lap_is_taken_up(store, choice, second, autojump_clock):
    async with roboarc.open_runtime(store=store) as runtime:
        plan = await runtime.remaining(MID_LAP)
        assert (plan.checkpoint, plan.laps, plan.in_doubt) == ("between", {"shelf": 2}, False)
        assert [(it.node_id, it.state) for it in plan.unfinished] == [("weigh", "succeeded")]
        runtime.resume()
        run = await runtime.resubmit(MID_LAP, remaining=True, unfinished=choice)
        assert collected(await run.result()) == [("pea", 12.37), second, ("lentil", 12.14)]


async def test_a_run_that_was_taken_up_keeps_its_trace_and_is_not_taken_up_again(store):
    async with serving(store) as served:
        for run_id, name in [(TAKEN_UP, "trace.jsonl"), (REMAINDER, "remainder.jsonl")]:
            trace = await served.http.get(f"/runs/{run_id}/trace")
            assert json_lines(trace.text) == json_lines((DAY / name).read_text())
        served.host.runtime.resume()
        with pytest.raises(Refused, match=REMAINDER):
            await served.client.resubmit(TAKEN_UP, remaining=True, unfinished="redo")


async def test_a_start_that_is_sent_again_with_its_key_gets_its_run(store):
    async with serving(store) as served:
        path, headers = "/runs?workflow=errand&priority=1", {"Idempotency-Key": "tuesday"}
        same = await served.http.post(f"{path}&input.trip=40", headers=headers)
        other = await served.http.post(f"{path}&input.trip=41", headers=headers)
    assert (same.json().get("run_id"), other.status_code) == (KEYED, 422)


async def test_a_fleet_learns_what_became_of_each_claim(store):
    """The first three keys are those in `day/missions`."""
    async with serving(store) as served:
        claims, still_open = Claims(served.client), "claim:57fb53bc890:f712f688556919b9:open"
        assert (await claims.readiness()).claims == [still_open]
        assert (await claims.read(still_open)).run.run_id == MADE_WAY
        ended = await claims.read("claim:57ab0c7c961:d26dd2051b535ced:ended")
        assert ended.run.result.output == {"arrived": True}
        cancelled = await claims.read("claim:57ab0c7c961:1ef7187b9a758558:cancelled")
        assert cancelled.run.state == "canceled"

        never_started = await claims.read("claim:57ab0c7c961:0000000000000000:other")
        assert (never_started.open, never_started.run) == (False, None)
        with pytest.raises(Forgotten):
            await claims.read("claim:123:0000000000000000:of-another-store")
