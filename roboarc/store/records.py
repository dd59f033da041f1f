"""What a store holds. These types are part of its format."""

from typing import NamedTuple

import msgspec
from msgspec import Struct

from roboarc.contracts import tolerant
from roboarc.contracts.announcements import Latched
from roboarc.contracts.api import RunSummary
from roboarc.contracts.resources import Owner, Quarantine
from roboarc.contracts.results import ErrorInfo, State
from roboarc.store.options import DEFAULT_KEEP_DAYS


class Moving(Struct, frozen=True):
    """A node that may move these resources without asking the disk again."""

    owner: Owner
    resources: tuple[str, ...]


class Standing(Struct, frozen=True, kw_only=True):
    """What the next host must know. It is replaced whole, so it is never half true."""

    in_use: bool = False  # Still true after an unclean end.
    latches: list[Latched] = []
    quarantines: dict[str, list[Quarantine]] = {}
    moving: list[Moving] = []
    vouched: dict[str, str] = {}  # Who released each resource that was not seen at rest since.
    standstill: str | None = None
    waiting_rules: list[str] = []
    keep_days: int = DEFAULT_KEEP_DAYS
    created: float = 0


class RunRow(NamedTuple):
    """A row of the table `runs`."""

    number: int
    run_id: str
    workflow_id: str
    profile_id: str
    state: str
    begun: bool  # Whether any step of it may have been called.
    started_at: str
    finished_at: str | None = None
    error: bytes | None = None
    key: str | None = None
    request: str | None = None  # A digest of the request that came with the key.

    def summary(self) -> RunSummary:
        error = tolerant.decode(self.error, ErrorInfo) if self.error else None
        state = State(self.state)
        return RunSummary(
            self.run_id, self.workflow_id, state, self.started_at, self.finished_at, error
        )


Entries = list[tuple[str, msgspec.Raw]]
"""A stretch of a run's log: the kind and the payload of each entry."""

decode_entries = msgspec.json.Decoder(Entries).decode
