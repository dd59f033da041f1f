"""How a mission stands, from what Temporal and its robot's host say.

Temporal's own status never decides it: a terminated mission's robot may be driving. Temporal
keeps no end for such a mission, so it is `unknown` whenever its host is silent.
"""

from typing import Literal

from msgspec import Struct

from roboarc.contracts.announcements import describe_error
from roboarc.contracts.claims import Claim
from roboarc.contracts.results import State
from roboarc.fleet.missions import End, Execution

NEVER_BEGAN = "it never began"
TO_BE_CANCELLED = "it is to be cancelled"


class Standing(Struct, frozen=True):
    """A mission as `fleet runs` lists it.

    `state` is a run's, or `unknown` while its robot is silent, or `unconfirmed` for an end at which
    rest was not seen.
    """

    key: str
    workflow: str
    queued_at: str
    state: State | Literal["unknown", "unconfirmed"]
    robot: str | None
    run_id: str | None
    note: str

    @property
    def is_at_rest(self) -> bool:
        """Whether it has ended, and never began or was seen at rest."""
        return isinstance(self.state, State) and self.state.terminal

    @property
    def is_over(self) -> bool:
        return self.is_at_rest or self.state == "unconfirmed"

    def __str__(self) -> str:
        where = f" on {self.robot}" if self.robot else ""
        return f"{self.key}: {self.state}{where}" + (f": {self.note}" if self.note else "")


def standing_of(mission: Execution, heard: Claim | str | None = None) -> Standing:
    """Judge a mission. `heard` is its host's answer about its claim, or why there is none."""
    record = mission.record
    robot = record.pin.robot if record.pin else None
    state: State | Literal["unknown", "unconfirmed"]
    run_id, note = None, ""
    result = heard.run.result if isinstance(heard, Claim) and heard.run else None
    match record.end or (End.of(result) if result else heard):
        case End(error=error) as end:
            state = "unconfirmed" if error and error.unconfirmed else end.state
            run_id, by = end.run_id, f"by {end.canceled_by}" if end.canceled_by else ""
            note = describe_error(error) if error else by
        case str(why):
            state, note = "unknown", f"the robot may be moving: {why}"
            note += "" if mission.is_wanted else f"; {TO_BE_CANCELLED}"
        case Claim(run=run) if run:
            state, run_id = run.state, run.run_id
            if not mission.is_wanted and state is not State.CANCELING:
                note = TO_BE_CANCELLED
            elif state is State.QUEUED:
                note = "it waits for its turn on that robot"
        case Claim(open=True):
            state = State.PENDING
        case _ if mission.is_wanted:
            waits = record.only_for and f"waits for {record.only_for}"
            state, robot = State.QUEUED, None
            note = "; ".join(filter(None, [waits, mission.last_refusal]))
        case _:
            state, robot, note = State.CANCELED, None, NEVER_BEGAN
    return Standing(mission.key, record.workflow, mission.queued_at, state, robot, run_id, note)
