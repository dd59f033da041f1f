"""`python -m tests.soak.soak_week`: a mission that patrols for a simulated week, with a store."""

import resource
import tempfile
from pathlib import Path

import trio
import trio.testing

import roboarc
from roboarc.execution.journal import MAX_RUN_BYTES
from tests.bench.report import compare, note
from tests.helpers.workflows import group, node, step, wait, workflow

DAY_S = 86_400
LAP_S = 300
STEPS = 72


async def patrol(store):
    looks = (step(f"look{number}", "demo.instant_success") for number in range(STEPS))
    lap = group("lap", "sequence", *looks, wait("rest", LAP_S * 1000))
    week = workflow(node("week", "repeat", count=7 * DAY_S // LAP_S, child=lap), 3)
    peaks_mib = []
    async with roboarc.open_runtime(store=store) as runtime:
        run = runtime.start(week)
        for _ in range(7):
            await trio.sleep(DAY_S)
            peaks_mib.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        result = await run.result()
    assert result.state == "succeeded", result.error
    assert store.stat().st_size > MAX_RUN_BYTES, "it would have done without a store"
    note(
        "a week's patrol", f"{run.last_seq:,} events, {store.stat().st_size / 2**20:.0f} MiB stored"
    )
    assert compare(
        "peak memory by day 7",
        peaks_mib[-1],
        peaks_mib[0],
        unit="MiB",
        against="day 1",
        at_most=1.1,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        clock = trio.testing.MockClock(autojump_threshold=0)
        trio.run(patrol, Path(folder) / "week.db", clock=clock)
