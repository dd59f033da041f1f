"""One robot's part of a fleet's stop: sending the stop-all, and waiting for the host's verdict."""

from collections import Counter
from collections.abc import Collection, Mapping

import trio

from roboarc.client import Client, Refused
from roboarc.client.connection import is_busy
from roboarc.contracts.status import HEADLINES, Status, Verdict
from roboarc.errors import RoboArcError
from roboarc.fleet.file import Member
from roboarc.fleet.hosts import mix_ups

RETRY_S = 0.25
ANSWER_S = 2.0  # After this long without a reply, another attempt goes beside the first.
POLL_S = 0.1
SILENT = "its host took the stop, and then was silent"

STOPPED: tuple[Verdict, ...] = ("confirmed", "reported", "released")


class RobotStop:
    """A stop-all to one robot, and how far it has got. It is NOT confirmed until its host says so.

    Neither `send` nor `await_verdict` has a time limit. Cancel them, and what is here stays true.
    """

    def __init__(self, member: Member) -> None:
        self.member = member
        self.is_delivered = False
        self.is_refused = False
        self.status: Status | None = None
        """The host's latest, from after it took the stop."""
        self.trouble = f"no answer from {member.url}"
        """Why there is no verdict, while there is none."""
        self._askings = 1

    @property
    def is_on_its_way(self) -> bool:
        return not (self.is_delivered or self.is_refused)

    @property
    def verdict(self) -> Verdict | None:
        """The host's verdict, once that is more than `requested`."""
        verdict = self.status.verdict if self.status else None
        return None if verdict == "requested" else verdict

    def __str__(self) -> str:
        if self.status and self.verdict:
            return f"{self.status.headline}. {self.status.detail}"
        lack = "no verdict" if self.is_delivered else "the stop is NOT known to have arrived"
        return f"{HEADLINES['unconfirmed']}: {lack}: {self.trouble}"

    def ask_again(self) -> None:
        """Count no attempt that has already left, since a resume may have followed it."""
        self._askings += 1

    async def send(self, client: Client) -> None:
        """Send the stop-all until the host takes it, or refuses it for good."""

        async def attempt(ended: trio.Event) -> None:
            asking = self._askings
            try:
                await client.stop()
            except Exception as error:  # Whatever one host answers, the others' stops go on.
                self._note(error)
                self.is_refused = _is_final(error)
            else:
                if asking == self._askings:
                    self.is_delivered, self.trouble = True, SILENT
            ended.set()
            if not self.is_on_its_way:
                attempts.cancel_scope.cancel()

        # A slow link needs its first attempt kept, and a dead connection needs a new one.
        async with trio.open_nursery() as attempts:
            while True:
                attempts.start_soon(attempt, ended := trio.Event())
                with trio.move_on_after(ANSWER_S):
                    await ended.wait()
                    await trio.sleep(RETRY_S)

    async def await_verdict(self, client: Client) -> None:
        """Ask for the status until the stop has a verdict, if it was delivered.

        A failed request ends the wait, since another host process might answer the next.
        """
        while self.is_delivered:
            await self.read_status(client)
            if not (self.status and self.status.verdict == "requested"):
                return
            await trio.sleep(POLL_S)

    async def read_status(self, client: Client) -> None:
        try:
            self.status = await client.status()
        except Exception as error:
            self.status = None
            self._note(error)
            return
        if self.status.verdict == "requested":
            self.trouble = "the robot has not yet been seen at rest"
        else:
            self.trouble = "its host was resumed or restarted"

    def _note(self, error: Exception) -> None:
        self.trouble = (
            self.member.explain(error) if isinstance(error, RoboArcError) else repr(error)
        )


async def take_a_last_look(stops: Collection[RobotStop], clients: Mapping[str, Client]) -> None:
    """Replace each verdict with its host's present one, since it may be old by now.

    There is none from a host that is silent for `ANSWER_S`, or that answers for two robots.
    """
    with trio.move_on_after(ANSWER_S):
        async with trio.open_nursery() as nursery:
            for stop in stops:
                if stop.is_delivered:
                    stop.status, stop.trouble = None, SILENT
                    nursery.start_soon(stop.read_status, clients[stop.member.name])
    troubles = mix_ups({it.member.name: it.status.log_id for it in stops if it.status})
    for stop in stops:
        if trouble := troubles.get(stop.member.name):
            stop.status, stop.trouble = None, trouble


def _is_final(error: Exception) -> bool:
    return isinstance(error, Refused) and error.status < 500 and not is_busy(error)


def tally(verdicts: Collection[Verdict | None]) -> str:
    """Say how many robots have stopped, and on what grounds. Give a verdict or None for each."""
    counts = Counter(verdicts)
    grounds = ", ".join(f"{counts[each]} {each}" for each in STOPPED if counts[each])
    stopped = sum(counts[each] for each in STOPPED)
    return f"{stopped} of {len(verdicts)} stopped" + (f" ({grounds})" if grounds else "")
