"""Checks many seeded schedules: of runs on one host, a robot's life, or an interrupted mission.

`python -m tests.soak.soak_schedules lives 50000 100000` checks the lives from seed 100,000 on.
"""

import argparse
import gc
import sys
import time
import traceback
from collections import Counter
from multiprocessing import Pool
from random import Random

from roboarc.support.clock import run_virtual
from tests.bridge.late_setpoints import check_that_nothing_moves_after_the_end
from tests.lives import census, drawing, playing
from tests.lives.invariants import violations
from tests.missions import census as days_census
from tests.missions import invariants as days_invariants
from tests.missions.drawing import draw_day
from tests.missions.playing import play as play_day
from tests.schedules import invariants
from tests.schedules.drawing import draw_schedule, play

BODY_EVERY = 1000  # The engine's ticks make such a schedule twenty times dearer than the others.
SEEDS_SHOWN = 5


def try_runs(seed):
    """How each of its runs ended, and how runs met. A violation raises."""
    if seed % BODY_EVERY == 0:
        run_virtual(check_that_nothing_moves_after_the_end, seed, seed=seed)
    record = play(draw_schedule(Random(seed)))
    invariants.check(record)
    results = [run.outcome for run, _ in record.runs]
    ends = [result.error.code if result.error else result.state.value for result in results]
    return [*ends, *invariants.census(record)], {}


def try_life(seed):
    """What occurred in it, and its violations by invariant."""
    record = playing.play(drawing.draw_life(seed))
    return census.census(record), violations(record)


def try_mission(seed):
    """What occurred in its day, and its violations by invariant."""
    record = play_day(draw_day(seed))
    return days_census.census(record), days_invariants.violations(record)


KINDS = {
    "runs": (try_runs, ()),
    "lives": (try_life, census.EXPECTED),
    "missions": (try_mission, days_census.EXPECTED),
}


def try_seed(job):
    (kind, seed), began = job, time.process_time()
    try:
        occurred, broken = KINDS[kind][0](seed)
    except Exception:
        occurred, broken = [], {"raised": traceback.format_exc(limit=-1)}
    return seed, occurred, broken, time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("count", type=int)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("--processes", type=int, help="one for each core, unless given")
    args = parser.parse_args()

    counts, found, bad, cpu_s = Counter(dict.fromkeys(KINDS[args.kind][1], 0)), {}, 0, 0
    jobs = ((args.kind, args.first_seed + number) for number in range(args.count))
    gc.freeze()  # Or the collector would go through all that is imported, again and again.
    with Pool(args.processes) as pool:
        for seed, occurred, broken, took_s in pool.imap(try_seed, jobs, 100):
            counts.update(occurred)
            bad, cpu_s = bad + bool(broken), cpu_s + took_s
            for name, violation in broken.items():
                found.setdefault(name, []).append(f"seed {seed}: {violation}")
    for name, times in sorted(counts.items()):
        print(f"{times:9,} {name}")
    for name, each in found.items():
        print(f"{name}: {len(each):,}", *each[:SEEDS_SHOWN], sep="\n    ")
    print(
        f"{args.count:,} schedules of {args.kind} from seed {args.first_seed:,}:"
        f" {bad:,} with a violation, {1000 * cpu_s / args.count:.1f} ms of CPU each"
    )
    return 1 if bad else 0


if __name__ == "__main__":
    sys.exit(main())
