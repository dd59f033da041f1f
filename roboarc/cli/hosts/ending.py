"""The end of a host's process: whether it has begun, and what it leaves unconfirmed."""

import trio

from roboarc.execution.run import Run
from roboarc.host import Host
from roboarc.store.advice import how_to_release


class Ending:
    """Whether the process should end, and what it would leave unconfirmed."""

    def __init__(self) -> None:
        self.host: Host | None = None  # None until the robot is open.
        self.begun = trio.Event()
        self._last_runs: set[Run] = set()

    def begin(self) -> None:
        if self.host is not None:
            self._last_runs.update(self.host.runtime.active_runs())
        self.begun.set()

    @property
    def exit_status(self) -> int:
        return 1 if self.last_words() else 0

    def last_words(self) -> list[str]:
        if self.host is None:
            return []
        holds = [
            (resource.name, cause)
            for resource in self.host.runtime.resources().resources
            if (cause := resource.quarantine or resource.owner)
        ]
        named = {cause.run_id for _, cause in holds}
        doubts = [
            f"workflow {run.workflow.id!r} ({run.run_id}) was not seen to stop"
            for run in self._last_runs
            if run.run_id not in named and not _stop_was_seen(run)
        ]
        doubts += [f"{name} may still be moving (node {cause.node_id!r})" for name, cause in holds]
        if not doubts:
            return []
        advice = ["a quarantine ends with this process: look at the robot before you start another"]
        if store := self.host.store:
            advice = [how_to_release(name, store.path) for name, _ in holds]
        return [*(f"stop NOT confirmed: {doubt}" for doubt in doubts), *advice]


def _stop_was_seen(run: Run) -> bool:
    return run.outcome is not None and not (run.outcome.error and run.outcome.error.unconfirmed)
