"""The stops that the operator has asked for, until the host has them."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal, NamedTuple

from roboarc_tui.model.runs import Run

Reply = Future[None]
"""Raises what the client raised."""


class Stop(NamedTuple):
    kind: Literal["stop-all", "cancel", "pause"]
    run: Run | None = None

    @property
    def not_delivered(self) -> str:
        target = f"“{self.run.name}”" if self.run else "the robot"
        return f"{self.kind} NOT delivered: {target} may still be moving"


STOP_ALL = Stop("stop-all")


@dataclass
class Delivery:
    stop: Stop
    reply: Reply  # To the latest attempt.
    trouble: str = ""  # Empty until an attempt has failed, or has taken too long.
