import json
import os
import re

import pytest
import trio

from roboarc.contracts.base import encode
from roboarc.contracts.blocks import BLOCK_TYPES, MotionBlock, SenseBlock
from roboarc.event_log import EventLog
from roboarc.export.lines import open_feed
from roboarc.export.outlet import Outlet
from tests.helpers.support import eventually

WINDOW = 100
FLOOD = 3000  # Many times what a pipe holds.


class Rig:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.blocks = EventLog().stream(limit=WINDOW)
        self.notices = []

    def feed(self, block_types=BLOCK_TYPES):
        return open_feed(
            self.blocks, Outlet(self.writer.fileno()), block_types, self.notices.append
        )

    def add(self, block=None):
        self.blocks.append("block", encode(block or SenseBlock(1.5, self.blocks.position + 1)))

    async def flood(self):
        for count in range(FLOOD):
            self.add()
            if count % 20 == 0:
                await trio.sleep(0.001)

    def read_what_is_there(self):
        return self.reader.read(2**20) or b""

    def reported_missed(self):
        return sum(int(re.search(r"(\d+) blocks", notice)[1]) for notice in self.notices)


@pytest.fixture
def rig():
    read_end, write_end = os.pipe()
    os.set_blocking(read_end, False)
    with os.fdopen(write_end, "wb", 0) as writer, os.fdopen(read_end, "rb", 0) as reader:
        yield Rig(reader, writer)


async def test_blocks_from_the_first_to_the_last_moment_are_written_byte_for_byte(rig):
    first, last = SenseBlock(1.5, 1, face="Zoë"), MotionBlock(2.5, 2, "admit", "nod", ("head",), {})
    rig.add(first)
    async with rig.feed():
        rig.add(last)
    assert rig.read_what_is_there() == encode(first) + b"\n" + encode(last) + b"\n"
    assert rig.notices == []


async def test_only_the_chosen_block_types_are_written(rig):
    async with rig.feed(["motion"]):
        rig.add()
        rig.add(MotionBlock(2.5, 2, "admit", "sense", (), {}))
        rig.add()
    assert [json.loads(line)["t"] for line in rig.read_what_is_there().splitlines()] == ["motion"]
    assert rig.notices == []


async def test_a_reader_that_resumes_gets_whole_lines_and_is_told_exactly_what_it_missed(rig):
    received = bytearray()

    def has_caught_up():
        received.extend(rig.read_what_is_there())
        return b'"tick":%d,' % FLOOD in received

    async with rig.feed():
        await rig.flood()
        await eventually(has_caught_up)
    ticks = [json.loads(line)["tick"] for line in received.splitlines()]
    assert ticks == sorted(set(ticks))
    assert 0 < rig.reported_missed() == FLOOD - len(ticks)


async def test_a_stalled_reader_does_not_hold_up_the_shutdown(rig):
    with trio.fail_after(30):
        async with rig.feed():
            await rig.flood()
    assert "stalled and missed the last" in rig.notices[-1]
    assert rig.reported_missed() == FLOOD - len(rig.read_what_is_there().splitlines())


async def test_a_reader_that_leaves_is_named_once_and_what_it_missed_at_the_end(rig):
    rig.reader.close()
    async with rig.feed():
        rig.add()
        await eventually(lambda: rig.notices)
        rig.add()
    assert rig.notices == [
        "feed: the reader is gone (Broken pipe); the robot goes on without it",
        "feed: the reader left and missed the last 2 blocks",
    ]


async def test_a_pipe_is_written_on_a_python_that_cannot_write_without_waiting(monkeypatch):
    monkeypatch.delattr(os, "RWF_NOWAIT", raising=False)  # conda-forge's has none.
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb", 0) as pipe, os.fdopen(writer, "wb"):
        await Outlet(writer).write(b"line\n")
        assert pipe.read(99) == b"line\n"
