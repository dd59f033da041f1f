"""Tells people that the robot needs them, as the `[[notify]]` tables of its settings ask.

`watcher` decides what to tell, and `wording` how. Each table has an `outbox`, which paces and
retries its alerts, and a `courier`, which hands them to Apprise in a process of its own.
"""

import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

import trio

from roboarc.contracts.notify import Notify
from roboarc.errors import RoboArcError, Stopped, require_extra
from roboarc.export.alerts.courier import Courier
from roboarc.export.alerts.outbox import Outbox, flush
from roboarc.export.alerts.watcher import Receiver, Watcher
from roboarc.host import Host
from roboarc.robot.profile import Profile

EXIT_S = 5.0  # How long an exit waits for the last alerts.


class Alerts:
    """A host's receivers. Their URLs are checked while the host goes on opening."""

    def __init__(self, receivers: Sequence[Receiver], couriers: Sequence[Courier]) -> None:
        self._receivers = receivers
        self._couriers = couriers
        self._are_checked = False

    async def check_urls(self) -> None:
        """Wait until Apprise has read each URL. Raises `RoboArcError` if it cannot use one."""
        for receiver, courier in zip(self._receivers, self._couriers, strict=True):
            if problem := await courier.problem():
                raise RoboArcError(f"{receiver.outbox.name}: {problem}")
        self._are_checked = True

    def check_resume(self) -> None:
        """Raise `Stopped` while a URL may yet end the host."""
        if not self._are_checked:
            raise Stopped("the host is still starting. Ask again in a moment.")

    def watcher(self, host: Host, *, is_served: bool) -> Watcher:
        return Watcher(host, self._receivers, is_served=is_served)


@asynccontextmanager
async def open_alerts(profile: Profile, say: Callable[[str], None]) -> AsyncIterator[Alerts]:
    """Deliver alerts while the block runs, and for `EXIT_S` more. `say` is told of any trouble.

    Raises `RoboArcError` if the extra or a variable is missing.
    """
    require_extra("notify", needed_by="[[notify]]")
    robot, receivers, couriers = profile.display_name or profile.id, [], []
    for number, table in enumerate(profile.notify, 1):
        name = f"[[notify]] number {number}"
        couriers.append(courier := Courier(_url_of(table, name)))
        receivers.append(Receiver(table, Outbox(name, robot, courier.send, say)))
    async with trio.open_nursery() as nursery:
        for receiver, courier in zip(receivers, couriers, strict=True):
            nursery.start_soon(_deliver, receiver.outbox, courier)
        yield Alerts(receivers, couriers)
        pairs = zip(receivers, couriers, strict=True)
        outboxes = [receiver.outbox for receiver, courier in pairs if not courier.is_unusable]
        for line in await flush(outboxes, EXIT_S):
            say(line)
        nursery.cancel_scope.cancel()


async def _deliver(outbox: Outbox, courier: Courier) -> None:
    async with courier:
        if not courier.is_unusable:
            await outbox.deliver()


def _url_of(table: Notify, name: str) -> str:
    if table.url_env is None:
        return table.url or ""
    if url := os.environ.get(table.url_env, "").strip():
        return url
    raise RoboArcError(f"{name}: the variable {table.url_env} is not set. Set it to the URL.")
