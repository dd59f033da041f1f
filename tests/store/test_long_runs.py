"""With a store, a run's oldest events leave the memory, and no reader can tell."""

import json

import pytest

import roboarc
from roboarc.assembly import open_host
from roboarc.execution import journal
from roboarc.store.options import StoreOptions
from roboarc_profiles import mock
from tests.helpers.served import read_to_the_end, serve_in_process, websocket
from tests.helpers.support import eventually, read_all
from tests.helpers.workflows import events_of, group, node, sequence, step, wait, workflow

LAP = group("lap", "sequence", step("echo", "demo.instant_success"), wait("rest", 3_600_000))
WEEK = workflow(node("loop", "repeat", count=7 * 24, child=LAP))


@pytest.fixture(autouse=True)
def _little_memory(monkeypatch):
    monkeypatch.setattr(journal, "MAX_RUN_BYTES", 100_000)
    monkeypatch.setattr(journal, "ARCHIVED_RUN_BYTES", 10_000)


async def test_a_week_of_laps_outlasts_the_event_limit_only_with_a_store(store, autojump_clock):
    async with roboarc.open_runtime() as runtime:
        assert (await runtime.run(WEEK)).error.code == "event_limit_reached"
    async with open_host(mock.PROFILE, store=StoreOptions(path=store)) as host:
        run = host.runtime.start(WEEK)
        assert (await run.result()).state == "succeeded"
        kept = read_all(host.log)
        assert len(kept) < 100
        assert any(b"run.started" in entry.payload for entry in kept)
        # Nothing public would show it, if this index grew for as long as the run.
        assert len(host.journals[run.run_id]._event_positions) < 100
    assert [event.seq for event in await events_of(run)] == list(range(1, run.last_seq + 1))


async def test_readers_get_every_event_once_from_wherever_they_join(store):
    laps = node("loop", "repeat", count=80, child=step("move", "demo.move", duration_ms=1))
    async with serve_in_process(store=StoreOptions(path=store)) as served:
        run = served.host.runtime.start(workflow(sequence(laps, wait("stay", 600_000))))
        behind = run.stream()
        assert (await anext(behind)).seq == 1
        kept = served.host.journals[run.run_id]
        await eventually(lambda: b'"stay"' in read_all(kept.stream)[-1].payload)
        await eventually(lambda: kept.size < 11_000)
        run.cancel()
        await run.result()
        seqs = list(range(1, run.last_seq + 1))
        assert [event.seq async for event in behind] == seqs[1:]
        for after in (0, 1, 100, *seqs[-45::4]):
            events = await served.client.events(run.run_id, after)
            assert [event.seq for event in events] == seqs[after:]
        async with websocket(served.url, f"/runs/{run.run_id}/events?after_seq=7") as reader:
            frames, _ = await read_to_the_end(reader)
        assert [json.loads(frame)["seq"] for frame in frames] == seqs[7:]
