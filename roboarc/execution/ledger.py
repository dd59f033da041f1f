"""What a run tells the store before it acts, so that a crash cannot hide a motion."""

from collections.abc import Sequence
from typing import Protocol

from roboarc.contracts.resources import Owner
from roboarc.execution.outcome import Outcome, failed


class Ledger(Protocol):
    def may_move(self, owner: Owner, resources: Sequence[str]) -> None:
        """Until `settled`, a crash puts these in quarantine. It reaches the disk soon."""

    def settled(self, owner: Owner) -> None:
        """Its resources are at rest, or the arbiter has them in quarantine."""

    async def write_ahead(self, owner: Owner, resources: Sequence[str]) -> str | None:
        """As `may_move`, but waits for the disk. Returns why they must not move, if so.

        With no resources it waits only once in a run, so that no later host takes the run for
        one that has not begun. `WHOLE_ROBOT` alone is waited for, but never refused.
        """


def not_written(node_id: str, cause: str) -> Outcome:
    message = f"Node {node_id!r} was not started, because the store cannot record it: {cause}."
    return failed("store_unavailable", message)
