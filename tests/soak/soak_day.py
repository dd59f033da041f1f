"""`python -m tests.soak.soak_day SEED [MINUTES [FOLDER]]`: one piece of a robot's working day.

Pieces that are given the same FOLDER go on with its store and its record, and so make one day.
A piece first has each mishap that ends the host, and then a long stretch with one host, whose size
must stay flat. On a slow machine it overruns its time, so that each mishap still occurs.

It needs Chromium, Prometheus, libfaketime, and Linux's namespaces: for a small disk, for a network
with only loopback, and so that no process outlives it.
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import trio

from tests.bench.report import note
from tests.soak.day.jobs import Jobs
from tests.soak.day.judge import Judge
from tests.soak.day.keeper import NOT_ENDED, Keeper, wait_for
from tests.soak.day.mishaps import Mishaps
from tests.soak.day.record import Record
from tests.soak.day.site import open_site
from tests.soak.day.sizes import check_sizes

RESTARTING_SHARE = 0.35  # Of the time. The rest is the long stretch.
LEAST_JOBS = 300  # In the long stretch.
CALM_JOBS = 15  # Between two of its mishaps.


def shuffled(dice, mishaps, is_enough):
    """Yield each mishap once, and then more until it is enough."""
    yield from dice.sample(mishaps, len(mishaps))
    while True:
        for mishap in dice.sample(mishaps, len(mishaps)):
            if is_enough():
                return
            yield mishap


async def live_a_piece(record, folder, seed, seconds):
    """Return the names of the mishaps."""
    dice, began = random.Random(seed), trio.current_time()

    def has_used(share):
        return trio.current_time() > began + share * seconds

    async with open_site(record, folder, seed) as site, trio.open_nursery() as nursery:
        jobs = Jobs(site, nursery, seed)
        keeper = Keeper(site, jobs)
        mishaps = Mishaps(site, jobs, keeper, seed)
        nursery.start_soon(jobs.keep_coming)
        nursery.start_soon(keeper.watch_the_verdict)
        for ending in shuffled(dice, mishaps.ending_the_host, lambda: has_used(RESTARTING_SHARE)):
            await mishaps.strike(dice.choice(mishaps.sparing_the_host))
            await mishaps.strike(ending)

        least = jobs.closed + LEAST_JOBS
        sparing = mishaps.sparing_the_host
        for mishap in shuffled(dice, sparing, lambda: has_used(1) and jobs.closed >= least):
            await mishaps.strike(mishap)
            for _ in range(CALM_JOBS):
                await keeper.tend_until("a job", lambda so_far=jobs.closed: jobs.closed > so_far)
                site.measure_host()
            site.robot.count_the_hosts_blocks()

        jobs.takes_orders = False
        await keeper.tend_until("the last jobs", lambda: not jobs.open)
        await check_the_books(site, jobs, keeper, dice)
        await site.end_host(signal.SIGINT)
        nursery.cancel_scope.cancel()
    return mishaps.names


async def check_the_books(site, jobs, keeper, dice):
    """The store knows each run of the day and each key, and the metrics agree with the robot."""

    async def is_idle():
        return not (await site.client.runs(states=NOT_ENDED)).runs

    async def is_scraped():
        return await site.query('roboarc_sense_value{sense="battery"}') == site.robot.battery

    await keeper.tend_until("an empty queue", is_idle)
    for job in dice.sample(sorted(jobs.first_runs), 50):
        request, run_id = jobs.first_runs[job]
        again = await site.client.start(*request, idempotency_key=job)
        assert again.run_id == run_id, f"the key {job} has started a second run"
    stored, page = set(), None
    while not page or page.next:
        page = await site.client.runs(limit=500, before=page and page.next)
        stored |= {each.run_id for each in page.runs}
    entries = site.record.earlier + site.record.entries
    unknown = {each.run for each in entries if each.kind in ("accepted", "motion")} - stored
    assert not unknown, f"the store does not know {unknown}"
    await wait_for("Prometheus to show the battery", is_scraped)
    note("runs in the store", f"{len(stored):,}")
    note("scrapes in this piece", f"{await site.query('sum_over_time(up[1d])'):,.0f}")


def soak(seed, minutes, folder):
    record, judge = Record(folder / "record.jsonl"), Judge()
    try:
        mishaps = trio.run(live_a_piece, record, folder, seed, minutes * 60)
    finally:  # If the piece broke off, the record may show why.
        record.save()
        judge.read(record.earlier + record.entries)
        for what, times in sorted(judge.census.items()):
            note(what, f"{times:,}")
    judge.check_the_end(mishaps)
    check_sizes(record.entries)
    seconds = record.entries[-1].at - record.entries[0].at
    print(f"piece {record.piece} took {seconds:.0f} s, and the day so far has no violation")


def main(seed, minutes=8, folder=None):
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(folder or temporary).resolve()).mkdir(parents=True, exist_ok=True)
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        # libfaketime leaves files there when a host is killed.
        subprocess.run(["mount", "-t", "tmpfs", "none", "/dev/shm"], check=True)
        soak(int(seed), float(minutes), folder)


if __name__ == "__main__":
    if "SOAK_IN_A_NAMESPACE" not in os.environ:
        os.environ["SOAK_IN_A_NAMESPACE"] = "1"
        os.environ["PATH"] += os.pathsep + "/usr/sbin"
        os.execvp("unshare", ["unshare", "-rmnpf", "--mount-proc", "--kill-child", *sys.orig_argv])
    main(*sys.argv[1:])
