"""`GET /view`: the runs in words, which the operator's page only draws."""

import sqlite3
from contextlib import closing

import trio

from roboarc.service.routes import folds
from roboarc.store.options import StoreOptions
from tests.helpers.served import serve_in_process
from tests.helpers.workflows import ask, group, node, sequence, step, wait, workflow

FAR = step("go", "demo.move", duration_ms=600_000, stop_ms=0)


async def view(served):
    return (await served.http.get("/view")).raise_for_status().json()


async def until_started(run, node_id):
    async for event in run.stream():
        if (event.type, event.node_id) == ("node.started", node_id):
            return


def lines(card):
    return [(row["depth"], row["what"], row["detail"], row["look"]["word"]) for row in card["rows"]]


async def test_a_run_under_way_has_its_laps_its_steps_and_its_prompt():
    lap = sequence(wait("w", 0), ask("q", "Done?"), wait("later", 90_000))
    async with serve_in_process() as served:
        run = served.host.runtime.start(workflow(node("loop", "repeat", count=3, child=lap), 3))
        await until_started(run, "q")
        seen = await view(served)
    (card,) = seen["under_way"]
    assert lines(card) == [
        (0, "Repeat", "1 of 3", "running"),
        (1, "Wait", "0 s", "succeeded"),
        (1, "Ask", "“Done?”", "running"),
        (1, "Wait", "1 min 30 s", ""),
    ]
    assert card["doing"] == ["Waiting for an answer"]
    assert [prompt["text"] for prompt in seen["prompts"]] == ["Done?"]


async def test_a_condition_has_the_value_of_the_input_that_it_compares_with():
    least = {"field": "battery", "op": "ge", "value": {"ref": "inputs.least"}}
    lap = sequence(node("none", "repeat", count=0, child=[]), [], ask("q", "Done?"))
    root = node("loop", "repeat", count=2, until=least, child=lap)
    mission = workflow(root, inputs={"least": {"type": "number", "default": 30}}, start_when=least)
    async with serve_in_process() as served:
        served.host.runtime.start(mission, {"least": 101})
        await until_started(served.host.runtime.start(mission), "q")
        seen = await view(served)
    assert seen["queue"][0]["sentence"] == "It waits until battery ≥ 101."
    assert [line[1:3] for line in lines(seen["under_way"][0])] == [
        ("Repeat", "1 of 2, until battery ≥ 30"),
        ("Repeat", "0 times"),
        ("Do nothing", ""),
        ("Ask", "“Done?”"),
    ]


async def test_the_queue_is_in_the_order_of_service_and_names_the_runs_that_it_leaves_out():
    async with serve_in_process() as served:
        start = served.host.runtime.start
        first, *ordinary = (start(workflow(FAR, 3)) for _ in range(23))
        urgent = start(workflow(FAR, 3), priority=5)
        seen = await view(served)
    assert [card["run_id"] for card in seen["under_way"]] == [first.run_id]
    listed = [card["run_id"] for card in seen["queue"]] + seen["more_queued"]
    assert listed == [run.run_id for run in (urgent, *ordinary)]
    assert (len(seen["queue"]), seen["queue"][0]["priority"]) == (20, 5)


async def test_a_run_that_has_ended_is_listed_without_its_steps_until_it_is_dropped():
    async with serve_in_process() as served:
        run = served.host.runtime.start(workflow(FAR, 3))
        await until_started(run, "go")
        run.cancel()
        await run.result()
        (card,) = (await view(served))["recent"]
        served.host.runtime.clear_finished_runs()
        assert (await view(served))["recent"] == []
    assert (card["rows"], card["look"]["word"]) == ([], "cancelled")
    assert "Ended " in card["sentence"]


async def test_a_view_that_is_behind_says_so_until_it_has_caught_up(monkeypatch):
    monkeypatch.setattr(folds, "READ_S", 0)
    waits = group("all", "sequence", *(wait(f"w{number}", 0) for number in range(500)))
    async with serve_in_process() as served:
        run = served.host.runtime.start(workflow(sequence(waits, FAR), 3))
        await until_started(run, "go")
        seen = await view(served)
        assert seen["behind"]
        with trio.fail_after(60):
            while seen["behind"]:
                seen = await view(served)
    assert [row["id"] for row in seen["under_way"][0]["rows"] if row["at_work"]] == ["go"]


async def test_a_large_tree_shows_the_part_around_the_step_at_work():
    waits = [wait(f"w{number}", 0) for number in range(200)]
    async with serve_in_process() as served:
        run = served.host.runtime.start(workflow(sequence(*waits[:100], FAR, *waits[100:]), 3))
        await until_started(run, "go")
        (card,) = (await view(served))["under_way"]
    assert (len(card["rows"]), card["more_rows"], card["rows"][20]["id"]) == (40, 161, "go")


async def test_a_long_run_that_fails_after_many_short_ones_is_the_most_recent():
    late = sequence(ask("q"), step("jam", "demo.fail"))
    async with serve_in_process() as served:
        runtime = served.host.runtime
        await until_started(long := runtime.start(workflow(late), priority=1.0, started_by=7), "q")
        for _ in range(9):
            await runtime.run(workflow(wait("w", 0)))
        runtime.answer(runtime.prompts()[0].id, "yes")
        await long.result()
        newest, *others = (await view(served))["recent"]
    assert (newest["run_id"], newest["state"], newest["started_by"]) == (long.run_id, "failed", "7")
    assert len(others) == 7


async def test_a_store_that_does_not_answer_hides_no_run_and_no_prompt(tmp_path):
    path = tmp_path / "store.db"
    async with serve_in_process(store=StoreOptions(path=path)) as served:
        runtime = served.host.runtime
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            done = await runtime.run(workflow(wait("w", 0)))
            await until_started(asking := runtime.start(workflow(ask("q"))), "q")
            with trio.fail_after(4):  # The page gives up after 5 s.
                seen = await view(served)
    assert [card["run_id"] for card in seen["recent"]] == [done.run_id]
    assert [prompt["run_id"] for prompt in seen["prompts"]] == [asking.run_id]


async def test_the_runs_of_an_earlier_host_follow_those_in_memory(tmp_path):
    store, ended = StoreOptions(path=tmp_path / "store.db"), []
    for _ in range(2):
        async with serve_in_process(store=store) as served:
            ended.insert(0, (await served.host.runtime.run(workflow(wait("w", 0)))).run_id)
            recent = (await view(served))["recent"]
    assert [card["run_id"] for card in recent] == ended
