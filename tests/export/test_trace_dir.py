import os
import threading
import time

import trio

from roboarc.export import traces
from roboarc.export.traces import write_traces
from roboarc.view.traces import list_traces
from tests.helpers.served import serve_in_process
from tests.helpers.support import read_all
from tests.helpers.workflows import one_step


async def start_many(served, clients, each):
    async def start():
        for _ in range(each):
            await served.client.start(one_step())

    async with trio.open_nursery() as nursery:
        for _ in range(clients):
            nursery.start_soon(start)


def hold_up_new_traces(monkeypatch, wait):
    """Make the disk call `wait` before it opens a trace."""
    open_now = os.open

    def open_late(path, *arguments, **options):
        if str(path).endswith(".jsonl"):
            wait()
        return open_now(path, *arguments, **options)

    monkeypatch.setattr(os, "open", open_late)


async def test_a_slow_disk_slows_the_starts_and_loses_no_trace(tmp_path, monkeypatch):
    hold_up_new_traces(monkeypatch, lambda: time.sleep(0.015))
    monkeypatch.setattr(traces, "STALL_S", 60)
    monkeypatch.setattr(traces, "MAX_BACKLOG", 50)
    async with serve_in_process(parts=[lambda host: write_traces(host, tmp_path)]) as served:
        await start_many(served, clients=20, each=6)
    assert [trace.state for trace in list_traces(tmp_path)] == ["succeeded"] * 120


async def test_a_disk_that_hangs_holds_up_neither_the_work_nor_the_exit(tmp_path, monkeypatch):
    thawed = threading.Event()
    hold_up_new_traces(monkeypatch, thawed.wait)
    monkeypatch.setattr(traces, "STALL_S", 0.05)
    monkeypatch.setattr(traces, "MAX_BACKLOG", 20)
    async with serve_in_process(parts=[lambda host: write_traces(host, tmp_path)]) as served:
        await start_many(served, clients=2, each=15)
    thawed.set()
    notices = [entry.payload for entry in read_all(served.host.log.notices)]
    assert b"the disk is not keeping up" in notices[0]
    assert b"the disk has stalled" in notices[-1]
