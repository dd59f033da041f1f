"""Asks a robot's host how it stands, and words that as a row for the command and the dashboard."""

from typing import Self, TypeVar

import trio
from msgspec import Struct

from roboarc.client import Client
from roboarc.contracts.claims import NO_WORKER, Readiness
from roboarc.contracts.conditions import shown
from roboarc.contracts.senses import SenseView
from roboarc.contracts.status import Status, Verdict
from roboarc.errors import RoboArcError
from roboarc.fleet.file import Member
from roboarc.view.cards import Card, RunsView

T = TypeVar("T")

UNKNOWN = "unknown"


class RobotRow(Struct, frozen=True):
    """One robot, in its host's words. What the host has not said is None, and `trouble` is why."""

    name: str
    url: str
    state: str
    """The headline of a stop-all's verdict. Or else `alarm`, `busy`, `idle` or `unknown`."""
    trouble: str | None = None
    verdict: Verdict | None = None
    causes: list[str] | None = None
    """What the verdict rests on, the causes of a stop-all or a standstill, and a lost worker."""
    alarms: list[str] | None = None
    missions: list[str] | None = None
    """The runs under way."""
    queued: int | None = None
    prompts: list[str] | None = None
    senses: list[str] | None = None
    """Each interlock that is tripped, and then each reading."""
    log_id: str | None = None
    """Which host process has answered."""

    @classmethod
    def unknown(cls, member: Member, why: str) -> Self:
        return cls(member.name, member.url, UNKNOWN, why)

    def cells(self) -> dict[str, str]:
        """Return the row's cells, by their headings. A question mark is what is not known."""
        return {
            "ROBOT": self.name,
            "STATE": self.state,
            "ALARMS": _count(None if self.alarms is None else len(self.alarms)),
            "MISSION": _listed(self.missions),
            "QUEUE": _count(self.queued),
            "PROMPTS": _count(None if self.prompts is None else len(self.prompts)),
            "SENSES": _listed(self.senses),
        }

    def notes(self) -> list[str]:
        """Return the sentences that no cell has room for, the most urgent first."""
        return [
            *(self.alarms or ()),
            *([self.trouble] if self.trouble else ()),
            *(self.prompts or ()),
            *([" ".join(self.causes)] if self.causes else ()),
        ]


async def look_at(member: Member, client: Client, patience_s: float) -> RobotRow:
    """Return a robot's row within `patience_s`, whatever its host does."""
    deadline, troubles = trio.current_time() + patience_s, []

    async def get(path: str, reply: type[T]) -> T | None:
        try:
            with trio.fail_at(deadline):
                return await client.request("GET", path, reply)
        except trio.TooSlowError:
            troubles.append(f"no answer from {member.url} in {patience_s:g} s")
        except RoboArcError as error:
            troubles.append(member.explain(error))
        return None

    if (status := await get("/status", Status)) is None:
        return RobotRow.unknown(member, troubles[0])
    # A busy host may turn these away. Its verdict and its alarms still count.
    view, senses = await get("/view", RunsView), await get("/senses", SenseView)
    if view and view.behind and not view.under_way:  # A run that is not read yet has no card.
        view = None
        troubles.append("its host is still reading its runs")
    readiness = await get("/readiness", Readiness)
    has_lost_it = readiness is not None and readiness.has_worker is False
    worker = [f"It takes no mission: {NO_WORKER}."] if has_lost_it else []
    standstill = [f"Rules are held: {status.standstill}"] if status.standstill else []
    return RobotRow(
        member.name,
        member.url,
        state=status.headline or ("alarm" if status.alarms else _activity(view)),
        trouble=troubles[0] if troubles else None,
        verdict=status.verdict,
        causes=[*filter(None, [status.detail]), *status.causes, *standstill, *worker],
        alarms=[f"{alarm.headline}: {alarm.text}" for alarm in status.alarms],
        missions=[*map(_mission, view.under_way), *view.more_under_way] if view else None,
        queued=len(view.queue) + len(view.more_queued) if view else None,
        prompts=[f"{it.asker} asks: {it.text}" for it in view.prompts] if view else None,
        senses=_senses(senses) if senses else None,
        log_id=status.log_id,
    )


def _activity(view: RunsView | None) -> str:
    if view is None:
        return UNKNOWN
    return "busy" if view.under_way else "idle"


def _mission(card: Card) -> str:
    return f"{card.name} ({card.look.word})"


def _senses(view: SenseView) -> list[str]:
    tripped = [f"{each.id} TRIPPED" for each in view.interlocks if not each.holds]
    return tripped + [
        f"{name}={UNKNOWN if it.value is None and not it.absent else shown(it.value)}"
        for name, it in view.senses.items()
        if not it.unused
    ]


def _count(number: int | None) -> str:
    return "?" if number is None else str(number or "-")


def _listed(texts: list[str] | None) -> str:
    return "?" if texts is None else ", ".join(texts) or "-"
