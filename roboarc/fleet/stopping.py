"""One robot's part of a fleet's stop: sending the stop-all, and waiting for the host's verdict."""

from collections import Counter
from collections.abc import Collection

import trio

from roboarc.client import Client, Refused
from roboarc.client.connection import is_busy
from roboarc.contracts.status import HEADLINES, Status, Verdict
from roboarc.errors import RoboArcError
from roboarc.fleet.file import Member

RETRY_S = 0.25
ANSWER_S = 2.0  # After this long without a reply, another attempt goes beside the first.
POLL_S = 0.1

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

    async def send(self, client: Client) -> None:
        """Send the stop-all until the host takes it, or refuses it for good."""

        async def attempt(failed: trio.Event) -> None:
            try:
                await client.stop()
            except Exception as error:  # Whatever one host answers, the others' stops go on.
                self._note(error)
                self.is_refused = _is_final(error)
                failed.set()
            else:
                self.is_delivered, self.trouble = (
                    True,
                    "its host took the stop, and then was silent",
                )
            if self.is_delivered or self.is_refused:
                attempts.cancel_scope.cancel()

        # A slow link needs its first attempt kept, and a dead connection needs a new one.
        async with trio.open_nursery() as attempts:
            while True:
                attempts.start_soon(attempt, failed := trio.Event())
                with trio.move_on_after(ANSWER_S):
                    await failed.wait()
                    await trio.sleep(RETRY_S)

    async def await_verdict(self, client: Client) -> None:
        """Ask for the status until the stop has a verdict, if it was delivered.

        A failed request ends the wait, since another host process might answer the next.
        """
        while self.is_delivered:
            try:
                self.status = await client.status()
            except Exception as error:
                self._note(error)
                return
            if self.status.verdict != "requested":
                self.trouble = "its host was resumed or restarted first"
                return
            self.trouble = "the robot has not yet been seen at rest"
            await trio.sleep(POLL_S)

    def _note(self, error: Exception) -> None:
        self.trouble = (
            self.member.explain(error) if isinstance(error, RoboArcError) else repr(error)
        )


def _is_final(error: Exception) -> bool:
    return isinstance(error, Refused) and error.status < 500 and not is_busy(error)


def tally(verdicts: Collection[Verdict | None]) -> str:
    """Say how many robots have stopped, and on what grounds. Give a verdict or None for each."""
    counts = Counter(verdicts)
    grounds = ", ".join(f"{counts[each]} {each}" for each in STOPPED if counts[each])
    stopped = sum(counts[each] for each in STOPPED)
    return f"{stopped} of {len(verdicts)} stopped" + (f" ({grounds})" if grounds else "")
