"""The routes that give screens the past: the history, a run's record, and the news."""

from contextlib import closing
from itertools import islice

import trio

from roboarc.contracts.api import EndedRuns
from roboarc.contracts.events import parse_time
from roboarc.contracts.results import State
from roboarc.service.routes import folds
from roboarc.store import queries
from roboarc.store.options import StoreOptions
from roboarc.store.schema import RunRow, open_to_write
from tests.helpers.served import serve_in_process
from tests.helpers.support import eventually
from tests.helpers.workflows import ask, for_each, list_of, node, step, wait, workflow

FAIL = node("fail-3", "fail", reason="door_shut")


async def get(served, path, **query):
    return (await served.http.get(f"/view/{path}", params=query)).raise_for_status().json()


async def listed(served, **query):
    """Return the ids on every page of the history."""
    page = await get(served, "history", **query)
    rest = await listed(served, **query | {"before": page["next"]}) if page["next"] else []
    return [card["run_id"] for card in page["runs"]] + rest


async def test_the_history_is_paged_and_filtered_by_end_across_a_restart(tmp_path):
    store, ended = StoreOptions(path=tmp_path / "store.db"), []
    for _ in range(2):
        async with serve_in_process(store=store) as served:
            runtime = served.host.runtime
            long = runtime.start(workflow(ask("q"), id="long"))
            for number in range(15):
                root = wait("w", 0) if number % 3 else FAIL
                ended.insert(0, await runtime.run(workflow(root, id=f"job{number % 2}")))
            long.cancel()
            ended.insert(0, await long.result())
            since, until = (parse_time(ended[at].finished_at) for at in (-3, 2))
            for query, expected in [
                ({}, ended),
                ({"workflow": "job1"}, [it for it in ended if it.workflow_id == "job1"]),
                ({"state": "failed,canceled"}, [it for it in ended if it.state != "succeeded"]),
                ({"workflow": "long", "state": "failed"}, []),
                ({"since": since, "until": until}, ended[3:-2]),
            ]:
                assert await listed(served, **query) == [it.run_id for it in expected], query
            page = await get(served, "history")
    assert (len(page["runs"]), page["workflows"]) == (20, ["job0", "job1", "long"])
    assert page["runs"][-1]["sentence"] == "The mission gave up: door shut."


def test_a_page_of_the_history_takes_no_more_work_in_a_large_store(tmp_path):
    def work(count):
        with closing(open_to_write(tmp_path / f"{count}.db")) as db:
            for n in range(count):
                name, state = ("rare", "failed") if n < 30 else (f"w{n % 2}", "succeeded")
                queries.put_run(db, RunRow(n, f"r{n}", name, "", state, True, "", f"2{n:09}"))
            steps = []
            db.set_progress_handler(lambda: steps.append(1), 10)
            for which in (
                EndedRuns(),
                EndedRuns(workflow_id="rare"),
                EndedRuns(frozenset({State.FAILED})),
                EndedRuns(before=(f"2{25:09}", 0)),
            ):
                assert len([*islice(queries.ended_runs(db, which), 21)]) == 21
            assert queries.workflow_ids(db) == ["rare", "w0", "w1"]
            return len(steps)

    assert work(5000) <= 1.1 * work(100)


async def test_a_long_runs_record_is_read_in_parts_and_its_steps_are_paged(monkeypatch):
    monkeypatch.setattr(folds, "READ_S", 0)
    lap = step("echo", "demo.instant_success", bind={"value": "word"})
    mission = workflow(
        for_each("all", "inputs.words", "word", lap, "echo.value"),
        inputs={"words": list_of("string")},
        outputs={"echoes": "all.collected"},
    )
    async with serve_in_process() as served:
        words = [f"=w{number}" for number in range(450)]
        path = f"runs/{(await served.host.runtime.run(mission, {'words': words})).run_id}"
        record = await get(served, path, first_step=400)
        assert record["behind"]
        with trio.fail_after(60):
            while record["behind"]:
                record = await get(served, path, first_step=400)
        table = await served.http.get(f"/view/{path}/table.csv?output=echoes")
        assert (await served.http.get(f"/view/{path}/table.csv?output=no")).status_code == 404
    assert (record["step_count"], len(record["steps"])) == (450, 50)
    assert record["steps"][0]["lap"] == "word =w400 (401 of 450)"
    assert record["outputs"][0]["rows"] == [[word, word] for word in words]
    lines = table.content.decode("utf-8-sig").splitlines()
    assert (lines[0], lines[-1], len(lines)) == ("word,echoes", "'=w449,'=w449", 451)


async def test_the_news_has_what_went_wrong_until_it_is_taken_up():
    late = node("t", "timeout", timeout_ms=1, child=ask("q", "Anyone?"))
    handled = node("f", "fallback", children=[late, []])
    async with serve_in_process() as served:
        runtime = served.host.runtime
        failed = await runtime.run(workflow(FAIL))
        await runtime.run(workflow(handled))
        asking = runtime.start(workflow(ask("q")))
        (prompt,) = await eventually(runtime.prompts)
        runtime.answer(prompt.id, "no", "tablet 2")
        await asking.result()
        runtime.start(workflow(wait("w", 60_000))).cancel()
        news = await get(served, "news")
        assert [(item["kind"], item["headline"]) for item in news["items"]] == [
            ("closed", "Tablet 2 has answered 'no'"),
            ("unanswered", "Nobody answered in time"),
            ("setback", "“Test” failed"),
        ]
        assert (await get(served, "news", since=news["now"]))["items"] == []
        again = await runtime.resubmit(failed.run_id, remaining=True)
        await again.result()
        setbacks = [it for it in (await get(served, "news"))["items"] if it["kind"] == "setback"]
        assert [item["run_id"] for item in setbacks] == [again.run_id]
        assert (await get(served, f"runs/{failed.run_id}"))["taken_up_by"] == again.run_id


async def test_a_bodys_sense_is_unused_until_something_reports_or_tests_it():
    async def used():
        senses = (await served.http.get("/senses")).json()["senses"]
        return {name for name, sense in senses.items() if not sense.get("unused")}

    async with serve_in_process() as served:
        assert await used() == {"battery", "door_open"}
        await served.http.post("/senses", json={"rms": 0.5})
        served.host.runtime.start(
            workflow(wait("w", 0), start_when={"field": "face", "op": "is_true"})
        )
        await served.http.get("/view")
        assert await used() == {"battery", "door_open", "rms", "face"}


async def test_no_crowd_of_cancels_hides_a_stop_and_a_run_started_again_has_no_offers():
    lost = node("r", "race", children=[ask("q", "Anyone?"), wait("w", 1)])
    async with serve_in_process() as served:
        runtime = served.host.runtime
        await runtime.run(workflow(lost))
        stopped = runtime.start(workflow(wait("w", 60_000)))
        runtime.stop_all()
        await stopped.result()
        runtime.resume()
        for _ in range(25):
            (run := runtime.start(workflow(ask("q")))).cancel()
            await run.result()
        assert [it["kind"] for it in (await get(served, "news"))["items"]] == [
            "setback",
            "unanswered",
        ]
        again, once_more = [await runtime.resubmit(stopped.run_id) for _ in range(2)]
        assert [it["kind"] for it in (await get(served, "news"))["items"]] == ["unanswered"]
        record = await get(served, f"runs/{stopped.run_id}")
    assert record["started_again_by"] == again.run_id != once_more.run_id
    assert (record["plan"], record["may_start_again"]) == (None, False)
