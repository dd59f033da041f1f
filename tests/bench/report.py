"""Prints a measurement beside its baseline and its target."""

import math


def percentile(values, fraction):
    ordered = sorted(values)
    return ordered[max(math.ceil(fraction * len(ordered)) - 1, 0)]


def compare(what, ours, baseline, *, unit, against, at_most):
    """One row: `ours` may be `at_most` times `baseline`, which is the figure of `against`."""
    ratio = ours / baseline
    verdict = "met" if ratio <= at_most else "MISSED"
    print(
        f"  {what}: {ours:.4g} {unit}; {against}: {baseline:.4g} {unit};"
        f" {ratio:.2f}× (at most {at_most:g}×) {verdict}",
        flush=True,
    )
    return ratio <= at_most


def note(what, text):
    """One row for a figure that has no baseline."""
    print(f"  {what}: {text}", flush=True)
