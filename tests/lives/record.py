"""What really happened in a life: what the robot was told, what people did, and what they saw."""

from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import trio

from roboarc.contracts.announcements import Released
from tests.helpers.fake_robot import NEVER
from tests.lives.drawing import Life


class Moment(NamedTuple):
    """A virtual time, and a number that orders the things that happen at that time."""

    time: float
    number: int


NOT_YET = Moment(NEVER, 0)


@dataclass
class Deed:
    """Something done to a host: a person's request, a restart, or a cause for a stop."""

    kind: str
    pressed: Moment
    arrived: Moment
    states: dict[str, str]  # By run id, of the runs that had not ended, just before it arrived.
    seqs: dict[str, int]  # Likewise, of their last events.
    run_id: str | None = None
    accepted: bool = True

    @classmethod
    def now(cls, kind, record, runtime, at=None):
        now, runs = at or record.now(), [run for run in runtime.list_runs() if not run.done]
        states = {run.run_id: run.state.value for run in runs}
        return cls(kind, now, now, states, {run.run_id: run.last_seq for run in runs})


@dataclass
class Setpoint:
    """A setpoint that moves a channel of the body. One that the engine sent has no run or node."""

    sent: Moment
    resource: str
    run_id: str | None
    node_id: str | None
    values: tuple


@dataclass
class Look:
    """The host's status beside what really moved, taken just before the clock went on."""

    at: Moment
    stopped: bool
    verdict: str | None
    goals: list  # Of (goal, whether a sensor shows it, when a person vouched for it).
    body_moves: bool


@dataclass
class Record:
    life: Life
    epoch: float  # The Unix time at which it began.
    goals: list = field(default_factory=list)  # The robot's, stops and outside motion included.
    setpoints: list[Setpoint] = field(default_factory=list)
    readings: list = field(default_factory=list)  # Of (moment, sense, value).
    deeds: list[Deed] = field(default_factory=list)
    looks: list[Look] = field(default_factory=list)
    links: list = field(default_factory=list)  # One for each host.
    releases: list[Released] = field(default_factory=list)  # As the hosts announced them.
    created: dict[str, Moment] = field(default_factory=dict)  # By run id.
    events: dict[str, list] = field(default_factory=dict)  # By run id, until its host died.
    _numbers: count = field(default_factory=count)

    def now(self):
        return Moment(trio.current_time(), next(self._numbers))
