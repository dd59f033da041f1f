"""Who holds each resource, whether the robot has stopped, and the alarms.

The host decides all of this. Clients only repeat it.
"""

from typing import Literal

from msgspec import Struct

from roboarc.contracts.base import Contract, is_made_up


class Owner(Contract):
    """The invocation that holds a resource."""

    run_id: str
    node_id: str
    invocation_id: str


class Quarantine(Contract):
    """Why a resource is in quarantine: the invocation that was not seen to end, and its error."""

    run_id: str
    node_id: str
    invocation_id: str
    code: str
    cause: str
    since: str

    @property
    def in_words(self) -> str:
        """The cause as a sentence, but not with a node's id that no person has chosen."""
        if not is_made_up(self.node_id):
            return f"{self.cause.rstrip('.')}."
        if self.code == "host_crashed":
            return "The host ended while a step may have been moving it."
        return "A step that moves it was not seen to end."


class Resource(Contract, omit_defaults=True):
    name: str
    owner: Owner | None
    quarantine: Quarantine | None
    kept_by: str | None = None
    """The run that keeps it from others, also between its steps and in a pause."""


class ResourceBoard(Contract):
    """Each resource with its owner or its quarantine, and whether a stop-all is latched."""

    stopped: bool
    resources: list[Resource]


def quarantine_message(resource: str, cause: Quarantine) -> str:
    return f"{resource!r} is quarantined: {cause.in_words} Look at the robot, then release it."


Verdict = Literal["requested", "confirmed", "reported", "released", "unconfirmed"]

HEADLINES: dict[Verdict, str] = {
    "requested": "Stop requested",
    "confirmed": "Stopped: confirmed",
    "reported": "Stopped: reported",
    "released": "Stopped: released",
    "unconfirmed": "Stop NOT confirmed",
}

WHOLE_ROBOT = "robot"
"""Stands in for the resource of a step that declares none. It is released like any other."""


class Alarm(Struct, frozen=True):
    """A warning that something may be moving. It lasts until rest is seen, or it is released."""

    id: str
    """The same for as long as this alarm lasts."""
    headline: str
    text: str
    release: str | None = None
    """The name to give to `release`, if a person's word can end this alarm."""


class Status(Struct, frozen=True):
    """The reply to `GET /status`, and the log's `status` entries, which follow each change."""

    ts: float
    """The host's own time. Give it as `seen` to a resume or a continue, which then lifts no stop
    or pause that came later."""
    stopped: bool
    """Whether a stop-all is latched."""
    verdict: Verdict | None
    """How far that stop-all has got. Null if there is none."""
    headline: str
    """The verdict in words, or empty."""
    detail: str
    """What the verdict rests on, or empty."""
    causes: list[str]
    """A sentence for each cause of the latch, as it stands now."""
    resume_refusal: str | None
    """Why a resume would be refused now. Null if it would work."""
    standstill: str | None
    """With no latch: why rules and behaviors are kept from moving the robot, if they are."""
    alarms: list[Alarm]
    """There can be alarms with or without a latch."""
    operator_may_resume: bool = False
    """Whether interlocks alone set the latch, and interrupted no motion."""
    log_id: str = ""
    """The id of the host's log. No other host has the same, and a restart changes it."""
