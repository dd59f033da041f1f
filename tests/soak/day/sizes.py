"""Judges whether one host's size stayed flat through a long stretch of work.

Its first minutes are left out: caches fill then, and so do the allocator's arenas, one to a thread.
"""

from bisect import bisect
from statistics import linear_regression, median

from tests.bench.report import compare, note

# The host keeps its latest keys, notices and prompts, up to limits that one piece does not reach.
MOST_BLOCKS_PER_JOB = 100
LIMITS = [
    ("memory", "mib", "MiB", 1.1),
    ("memory of the alerts' process", "children_mib", "MiB", 1.1),
    ("open files", "files", "files", 1.2),  # Connections come and go, and so do workers.
    ("threads", "threads", "threads", 1.5),
]


def check_sizes(entries):
    sizes, counts, done = (
        [each for each in entries if each.kind == kind] for kind in ("size", "blocks", "done")
    )

    def jobs_by(entry):
        return bisect([each.at for each in done], entry.at)

    seconds, jobs = sizes[-1].at - sizes[0].at, jobs_by(sizes[-1]) - jobs_by(sizes[0])
    note("the stretch with no restart", f"{seconds:.0f} s, {jobs:,} jobs")
    fifth, grown = len(sizes) // 5, []
    parts = sizes[-fifth:], sizes[2 * fifth : 3 * fifth]
    for what, name, unit, at_most in LIMITS:
        last, halfway = (median(getattr(each, name) for each in part) for part in parts)
        if not compare(what, last, halfway, unit=unit, against="halfway", at_most=at_most):
            grown.append(what)
    later = counts[len(counts) // 3 :]
    slope, _ = linear_regression([*map(jobs_by, later)], [each.blocks for each in later])
    note("Python's blocks", f"{later[-1].blocks:,}, and {slope:+.0f} for each job")
    if slope > MOST_BLOCKS_PER_JOB:
        grown.append("Python's blocks")
    assert not grown, f"not flat: {grown}"
