import json

import msgspec
import pytest
import trio
from trio_websocket import ConnectionRejected

from roboarc.contracts.workflow import Workflow
from roboarc.service.routes import websockets
from tests.helpers.served import read_to_the_end, serve_in_process, websocket
from tests.helpers.support import eventually
from tests.helpers.workflows import chatter, one_step

LONG_MOVE = one_step("demo.move", duration_ms=600_000, stop_ms=0)


async def rejection(url, path):
    with pytest.raises(ConnectionRejected) as rejected:
        async with websocket(url, path):
            pass
    return rejected.value.status_code, json.loads(rejected.value.body)["detail"]


@pytest.mark.parametrize("after_seq", [0, 2, 12])
async def test_a_run_is_replayed_goes_on_live_and_closes_cleanly(served, after_seq):
    run = served.host.runtime.start(LONG_MOVE)
    await eventually(lambda: run.last_seq >= 3)
    async with websocket(served.url, f"/runs/{run.run_id}/events?after_seq={after_seq}") as reader:
        await eventually(lambda: run.last_seq >= 15)
        run.cancel()
        frames, code = await read_to_the_end(reader)
    replayed = await served.http.get(f"/runs/{run.run_id}/events?after_seq={after_seq}")
    assert f"[{','.join(frames)}]" == replayed.text
    assert json.loads(frames[0])["seq"] == after_seq + 1
    assert (json.loads(frames[-1])["type"], code) == ("run.finished", 1000)


async def test_a_finished_run_with_nothing_left_closes_at_once(served):
    run = served.host.runtime.start(one_step())
    await run.result()
    async with websocket(served.url, f"/runs/{run.run_id}/events?after_seq=99") as reader:
        assert await read_to_the_end(reader) == ([], 1000)


async def test_an_unknown_run_and_a_bad_after_seq_are_a_403(served):
    run = served.host.runtime.start(one_step())
    assert await rejection(served.url, "/runs/run-0/events") == (403, "run not found")
    assert (await rejection(served.url, f"/runs/{run.run_id}/events?after_seq=-1"))[0] == 403
    assert (await rejection(served.url, "/events?after=soon"))[0] == 422


async def test_many_readers_who_come_and_go_each_get_every_event_once(served):
    run = served.host.runtime.start(LONG_MOVE)
    seen = []

    async def read(leaves_after):
        async with websocket(served.url, f"/runs/{run.run_id}/events") as reader:
            frames = [await reader.get_message() for _ in range(leaves_after)]
        path = f"/runs/{run.run_id}/events?after_seq={leaves_after}"
        async with websocket(served.url, path) as reader:
            if leaves_after == 12:
                assert run.cancel(), "a client that left has ended the run"
            frames += (await read_to_the_end(reader))[0]
        seen.append([json.loads(frame)["seq"] for frame in frames])

    async with trio.open_nursery() as nursery:
        for leaves_after in range(13):
            nursery.start_soon(read, leaves_after)
    assert seen == [list(range(1, run.last_seq + 1))] * 13


async def test_a_reader_that_leaves_is_not_reported_as_a_fault():
    async with serve_in_process() as served, websocket(served.url, "/events") as reader:
        await reader.get_message()
    assert served.host.log.notices.cursor().read_nowait().entries == []


async def test_the_log_wraps_each_entry_with_its_kind_and_position(served):
    log = served.host.log
    await served.host.runtime.start(one_step("demo.move", duration_ms=1)).result()
    expected = [
        {"position": entry.position, "kind": entry.kind, "payload": json.loads(entry.payload)}
        for entry in log.cursor(2).read_nowait().entries
    ]
    async with websocket(served.url, "/events?after=2") as reader:
        hello, replay, heartbeat = [json.loads(await reader.get_message()) for _ in range(3)]
    assert (hello["log_id"], hello["position"], hello["entries"]) == (log.id, 2, [])
    assert replay["entries"] == expected
    assert {entry["kind"] for entry in expected} == {"event", "resources"}
    assert heartbeat["entries"] == []
    assert heartbeat["position"] == heartbeat["newest"] == log.position


async def test_a_cursor_that_fell_out_of_retention_is_told_how_much_it_missed(served):
    window, after = served.host.log.stream(limit=3), served.host.log.position + 2
    for number in range(10):
        window.append("number", b"%d" % number)
    async with websocket(served.url, f"/events?after={after}") as reader:
        _, frame = [json.loads(await reader.get_message()) for _ in range(2)]
    assert frame["missed"] == 5
    assert [entry["payload"] for entry in frame["entries"]] == [7, 8, 9]


async def test_large_entries_are_spread_over_frames_with_none_lost(served):
    await served.host.runtime.start(msgspec.convert(chatter(20, "x" * 50_000), Workflow)).result()
    positions = []
    async with websocket(served.url, "/events") as reader:
        while len(positions) < served.host.log.position:
            text = await reader.get_message()
            frame = json.loads(text)
            assert len(text) < 1.1 * websockets.FRAME_BYTES
            assert frame["missed"] == 0
            positions += [entry["position"] for entry in frame["entries"]]
    assert positions == list(range(1, served.host.log.position + 1))


async def test_past_the_limit_of_readers_one_is_refused_and_stops_still_work(served, monkeypatch):
    monkeypatch.setattr(websockets, "MAX_READERS", 1)
    run = served.host.runtime.start(LONG_MOVE)
    async with websocket(served.url, "/events") as talkative:
        for _ in range(50):
            await talkative.send_message("hello?")
        status, detail = await rejection(served.url, "/events")
        assert (status, "limit of 1 WebSocket readers" in detail) == (429, True)
        assert (await served.client.cancel(run.run_id)).accepted
    async with served.client.follow_log() as updates:  # The place is given back.
        while not hasattr(await updates.receive(), "entries"):
            pass


async def test_readers_get_the_final_events_of_a_host_that_shuts_down(nursery):
    ends = []

    async def read(url, path, task_status):
        async with websocket(url, path) as reader:
            task_status.started()
            frames, code = await read_to_the_end(reader)
        ends.append((code, '"type":"run.finished"' in "".join(frames)))

    async with serve_in_process() as served:
        run = served.host.runtime.start(LONG_MOVE)
        await nursery.start(read, served.url, f"/runs/{run.run_id}/events")
        await nursery.start(read, served.url, "/events")
    await eventually(lambda: len(ends) == 2)
    assert sorted(ends) == [(1000, True), (1001, True)]
