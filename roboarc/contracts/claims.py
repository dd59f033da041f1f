"""Claims, by which a fleet gives a mission to exactly one robot.

A claim is a host's offer to start one run. It is used once, or else is cancelled or lapses. Once it
is closed with no run, no request can start that run, however late it arrives.
"""

from urllib.parse import unquote

from roboarc.contracts.api import RunSnapshot
from roboarc.contracts.base import Contract

KEY_PREFIX = "claim:"
"""A key is this, a mark of the store, a random number and the mission's name, with colons."""

FRESH_S = 1.0  # A start that took longer on its way may have been overtaken by a cancel.

CLAIMED = "it is about to start a mission"
NO_WORKER = "its worker (`roboarc fleet join`) is not running, or has no good link to Temporal"
NO_STORE = "its host has no store, so a restart would forget what it has run. Give it --store FILE"


class Readiness(Contract):
    """Whether the robot could start a mission now."""

    obstacle: str | None
    """Why not, in words. Null if it could."""
    has_store: bool
    has_worker: bool | None
    """Whether a worker that can reach its fleet has just asked. Null if none ever has."""
    claims: list[str]
    """The keys of the claims whose runs have not ended."""


class Claim(Contract):
    """How a claim stands. If it is not `open` and has no `run`, it will never have one."""

    key: str
    open: bool
    run: RunSnapshot | None
    ts: float
    """The host's own time, to give as the start's `seen`."""


def mission_of(key: str) -> str:
    """Return the name of the mission for which a claim was made."""
    return unquote(key.rpartition(":")[2])
