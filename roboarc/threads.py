"""Lets a vendor's thread call what only the Trio thread may touch."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import ParamSpec

import trio

Parameters = ParamSpec("Parameters")


def from_any_thread(function: Callable[Parameters, None]) -> Callable[Parameters, None]:
    """Another thread waits for its turn, so however fast it calls, nothing piles up."""
    token = trio.lowlevel.current_trio_token()

    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> None:
        if trio.lowlevel.in_trio_run():
            function(*args, **kwargs)
            return
        with suppress(trio.RunFinishedError):
            trio.from_thread.run_sync(partial(function, *args, **kwargs), trio_token=token)

    return call
