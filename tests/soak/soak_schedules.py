"""`python -m tests.soak.soak_schedules [COUNT [FIRST_SEED]]` checks many seeded schedules."""

import sys
import traceback
from collections import Counter
from multiprocessing import Pool
from random import Random

from roboarc.clock import run_virtual
from tests import invariants
from tests.bridge.late_setpoints import check_that_nothing_moves_after_the_end
from tests.schedules import draw_schedule, play

BODY_EVERY = 1000  # The engine's ticks make such a schedule twenty times dearer than the others.


def try_seed(seed):
    """How each of its runs ended, and what went wrong, if anything did."""
    try:
        if seed % BODY_EVERY == 0:
            run_virtual(check_that_nothing_moves_after_the_end, seed, seed=seed)
        record = play(draw_schedule(Random(seed)))
        invariants.check(record)
    except Exception:
        return [], f"seed {seed}: {traceback.format_exc(limit=-1)}"
    results = [run.outcome for run, _ in record.runs]
    return [result.error.code if result.error else result.state.value for result in results], None


def main(count=1_000_000, first_seed=0):
    endings, violations = Counter(), []
    with Pool() as pool:
        for ended, violation in pool.imap(try_seed, range(first_seed, first_seed + count), 100):
            endings.update(ended)
            violations += [violation] if violation else []
    print(*violations[:5], sep="\n")
    print(f"{count:,} schedules, {endings.total():,} runs, {len(violations)} violations")
    for ending, times in endings.most_common():
        print(f"{times:9,} {ending}")
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
