"""Real and virtual time. Deadlines come from Trio's clock; the wall clock only stamps entries."""

import time
from collections.abc import Awaitable, Callable
from typing import TypeVar, TypeVarTuple

import trio

# `trio.testing` has these too, but it imports pytest, which would double the start-up time.
from trio._core import _run as trio_scheduler
from trio._core._mock_clock import MockClock
from trio._core._run import wait_all_tasks_blocked

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

WAKE_CHECK_S = 0.05
"""Nothing tells a process that the computer has woken, so whoever must know looks this often."""

# Linux has the first. On macOS it is the second that runs on during sleep.
_CLOCK_WITH_SLEEP = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC_RAW)
_virtual_epoch: trio.lowlevel.RunVar[int] = trio.lowlevel.RunVar("virtual_epoch")


def is_virtual() -> bool:
    """Return whether this Trio run is in virtual time."""
    return type(trio.lowlevel.current_clock()) is MockClock


def unix_time() -> float:
    """Return the time to stamp an entry with. In virtual time it follows the virtual clock."""
    if not is_virtual():
        return time.time()
    epoch = _virtual_epoch.get(0)
    if not epoch:
        # A whole second, so that stamps round the same way on every run.
        epoch = int(time.time())
        _virtual_epoch.set(epoch)
    return epoch + round(trio.current_time(), 6)


def uptime() -> float:
    """Return seconds that never go back, and that also count the computer's sleep.

    This works outside Trio too.
    """
    return time.clock_gettime(_CLOCK_WITH_SLEEP)


def time_slept() -> float:
    """Return how long the computer has slept, in seconds. Use only the difference of two calls.

    It reads two clocks, so a call that is interrupted between them gives slightly too little.
    """
    return uptime() - time.monotonic()


def time_with_sleep() -> float:
    """Return Trio's time plus the time that the computer has slept, which Trio leaves out.

    No Trio deadline follows this clock. To wait for a time on it, look every `WAKE_CHECK_S`.
    """
    return trio.current_time() if is_virtual() else trio.current_time() + time_slept()


async def settle() -> None:
    """Let all that is due at this instant happen first, so that a rule can decide a tie.

    Real time has no exact ties, so there this is only a checkpoint.
    """
    if is_virtual():
        await wait_all_tasks_blocked()
    else:
        await trio.lowlevel.checkpoint()


async def wait_for_idle(patience_s: float) -> None:
    """Wait until no other task has work to do, or for `patience_s` if that is sooner."""
    with trio.move_on_after(patience_s):
        await wait_all_tasks_blocked()


def run_virtual(
    main: Callable[[*Arguments], Awaitable[Result]], *arguments: *Arguments, seed: int = 0
) -> Result:
    """Run `main` on a clock that jumps over every wait, with the same schedule each time."""
    # Trio shuffles simultaneous wake-ups. These are the private switches it keeps for Hypothesis.
    was_allowed = trio_scheduler._ALLOW_DETERMINISTIC_SCHEDULING
    random_state = trio_scheduler._r.getstate()
    trio_scheduler._ALLOW_DETERMINISTIC_SCHEDULING = True  # type: ignore[misc]
    trio_scheduler._r.seed(seed)
    try:
        return trio.run(main, *arguments, clock=MockClock(autojump_threshold=0))
    finally:
        trio_scheduler._ALLOW_DETERMINISTIC_SCHEDULING = was_allowed  # type: ignore[misc]
        trio_scheduler._r.setstate(random_state)
