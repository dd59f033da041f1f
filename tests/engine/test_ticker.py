import pytest
import trio

from roboarc.engine.ticker import Ticker


async def test_beats_keep_to_absolute_deadlines_however_long_each_takes(autojump_clock):
    ticker = Ticker(50)
    ticker.start()
    for _ in range(500):
        await trio.sleep(0.013)
        await ticker.wait()
    assert (trio.current_time(), ticker.missed) == (pytest.approx(10), 0)


async def test_an_overrun_is_counted_and_skipped_with_no_burst(autojump_clock):
    ticker, times = Ticker(50), []
    ticker.start()
    autojump_clock.jump(0.11)
    for _ in range(3):
        await ticker.wait()
        times.append(trio.current_time())
    assert (times, ticker.missed) == (pytest.approx([0.11, 0.12, 0.14]), 4)
