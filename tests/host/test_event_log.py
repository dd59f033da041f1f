import gc

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st

import roboarc
from roboarc.assembly import open_host
from roboarc.event_log import EventLog
from roboarc.execution import journal
from roboarc.execution.runtime import RuntimeConfig
from roboarc_profiles import mock
from tests.helpers.workflows import events_of, step, wait, workflow

MOVE = workflow(step("move", "demo.move"))


def drain(cursor):
    entries, missed = [], 0
    while (batch := cursor.read_nowait()).entries or batch.missed:
        entries += batch.entries
        missed += batch.missed
    return entries, missed


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["window", "run", "drop", "read"]), st.integers(1, 400))))
def test_a_cursor_gets_each_retained_entry_once_and_is_told_of_the_rest(actions):
    log = EventLog()
    window, run, cursor = log.stream(limit=100), log.stream(), log.cursor()
    in_window, in_run, last_read = [], [], 0
    for action, count in [*actions, ("read", 0)]:
        if action == "drop":
            run.drop()
            run, in_run = log.stream(), []
        elif action == "read":
            entries, missed = drain(cursor)
            retained = sorted(at for at in in_window[-100:] + in_run if at > last_read)
            assert [entry.position for entry in entries] == retained
            assert missed == log.position - last_read - len(retained)
            last_read = log.position
        else:
            stream, positions = (window, in_window) if action == "window" else (run, in_run)
            for _ in range(count):
                stream.append("event", b"{}")
                positions.append(log.position)


def test_a_window_keeps_its_newest_entries_and_costs_the_collector_nothing():
    window = EventLog().stream(limit=3)
    cursor = window.cursor()
    for number in range(10):
        window.append("block", b"%d" % number)
    entries, missed = drain(cursor)
    assert ([entry.payload for entry in entries], missed) == ([b"7", b"8", b"9"], 7)
    assert not gc.is_tracked(entries[0])


@pytest.mark.parametrize("after_seq", [0, 3, 20, 10_000])
async def test_replay_runs_into_live_reading_with_no_seam(after_seq, autojump_clock):
    async with roboarc.open_runtime("deterministic-simulation") as runtime:
        drive = step("go", "simulation.navigate", target_x=1, target_y=1, duration_ms=300)
        run = runtime.start(workflow(drive))
        await trio.sleep(0.1)
        seqs = [event.seq async for event in run.stream(after_seq)]
    assert seqs == list(range(after_seq + 1, run.last_seq + 1))


async def test_clearing_releases_finished_runs_and_never_an_active_one(autojump_clock):
    async with open_host(mock.PROFILE) as host:
        runtime = host.runtime
        finished = await runtime.run(workflow(wait("pause", 1)))
        active = runtime.start(MOVE)
        assert runtime.clear_finished_runs() == 1
        assert (runtime.get_run(finished.run_id), runtime.list_runs()) == (None, [active])
        entries, _ = drain(host.log.cursor())
        kept = b"".join(entry.payload for entry in entries)
        assert (finished.run_id.encode() in kept, active.run_id.encode() in kept) == (False, True)


async def test_only_the_newest_finished_runs_are_kept(autojump_clock):
    async with open_host(mock.PROFILE, config=RuntimeConfig(keep_runs=2)) as host:
        active = host.runtime.start(MOVE)
        ids = [(await host.runtime.run(workflow(wait("pause", 1)))).run_id for _ in range(5)]
        assert [run.run_id for run in host.runtime.list_runs()] == [active.run_id, *ids[-2:]]


async def test_past_the_cap_progress_is_dropped_with_one_notice(monkeypatch, autojump_clock):
    monkeypatch.setattr(journal, "MAX_DETAIL_BYTES", 1000)
    async with roboarc.open_runtime("mock") as runtime:
        events = await events_of(runtime.start(MOVE))
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert [event.type for event in events[-4:]] == [
        "capability.progress",
        "log",
        "node.finished",
        "run.finished",
    ]
    assert len(events) < 12
