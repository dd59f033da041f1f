"""The end of a host's process: whether it has begun, and what it leaves unconfirmed."""

import trio

from roboarc.host import Host
from roboarc.store.advice import how_to_release


class Ending:
    """Whether the process should end, and what it would leave unconfirmed."""

    def __init__(self) -> None:
        self.host: Host | None = None  # None until the robot is open.
        self.begun = trio.Event()

    def begin(self) -> None:
        if self.host is not None:
            self.host.runtime._closing = True
        self.begun.set()

    @property
    def exit_status(self) -> int:
        return 1 if self.last_words() else 0

    def last_words(self) -> list[str]:
        if self.host is None:
            return []
        status, store = self.host.runtime.status(), self.host.store
        # Only an exit that is insisted on leaves runs behind, or a stop-all with no verdict.
        doubts = [
            f"workflow {run.workflow.id!r} ({run.run_id}) was not seen to stop"
            for run in self.host.runtime.active_runs()
        ]
        doubts += [
            f"{each.name} may still be moving (node {each.owner.node_id!r})"
            for each in self.host.runtime.resources().resources
            if each.owner
        ]
        doubts += [alarm.text for alarm in status.alarms]
        if status.verdict == "requested" and not doubts:
            doubts.append(status.detail)
        if not doubts:
            return []
        advice = ["a quarantine ends with this process: look at the robot before you start another"]
        if store:
            advice = [how_to_release(it.release, store.path) for it in status.alarms if it.release]
        return [*(f"stop NOT confirmed: {doubt}" for doubt in doubts), *advice]
