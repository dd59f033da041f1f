"""How late ticks are: the engine's, and those of an empty loop that runs at the same time."""

import msgspec
import trio

from roboarc.client import Client
from roboarc.contracts.api import LogFrame
from roboarc.contracts.behavior import EngineView
from roboarc.engine.ticker import Ticker
from tests.bench.report import compare, percentile
from tests.bench.working_host import in_a_process


async def of_a_ticker(seconds):
    ticker, lateness_ms = Ticker(50), []
    ticker.start()
    while ticker.now < seconds:
        await ticker.wait()
        lateness_ms.append(ticker.lateness * 1000)
    return lateness_ms


async def of_the_engine(url, seconds):
    lateness_ms = []
    async with Client(url) as client, client.follow_log(after=None) as updates:
        with trio.move_on_after(seconds):
            async for update in updates:
                for entry in update.entries if isinstance(update, LogFrame) else ():
                    if entry.kind == "engine_view":
                        lateness_ms += msgspec.json.decode(
                            entry.payload, type=EngineView
                        ).lateness_ms
    return lateness_ms


def _empty_loop(pipe):
    pipe.send("ready")
    pipe.send(trio.run(of_a_ticker, pipe.recv()))


def judge(what, measure, seconds, at_most=1.5):
    """`measure(seconds)` gives each tick's lateness in milliseconds."""
    with in_a_process(_empty_loop) as (_, pipe):
        pipe.recv()
        pipe.send(seconds)
        ours, empty = (percentile(each, 0.99) for each in (measure(seconds), pipe.recv()))
    what = f"tick lateness p99, {what}"
    return compare(what, ours, empty, unit="ms", against="an empty loop", at_most=at_most)
