"""Who holds each resource, whether the robot has stopped, and the alarms.

The host decides all of this. Clients only repeat it.
"""

from typing import Literal

from msgspec import Struct

from roboarc.contracts.base import Contract, is_made_up


class Owner(Contract):
    """The call of a capability that holds a resource."""

    run_id: str
    """Its run."""
    node_id: str
    """Its step."""
    invocation_id: str
    """The id of the call."""


class Quarantine(Contract):
    """Why a resource is in quarantine: the call that was not seen to end, and its error."""

    run_id: str
    """The call's run."""
    node_id: str
    """The call's step."""
    invocation_id: str
    """The id of the call."""
    code: str
    """The error's code, or `host_crashed` if the host died during the call."""
    cause: str
    """The cause in words."""
    since: str
    """When the quarantine began, as an ISO time."""

    @property
    def in_words(self) -> str:
        """The cause as a sentence, but not with a node's id that no person has chosen."""
        if not is_made_up(self.node_id):
            return f"{self.cause.rstrip('.')}."
        if self.code == "host_crashed":
            return "The host ended while a step may have been moving it."
        return "A step that moves it was not seen to end."


class Resource(Contract, omit_defaults=True):
    """A part of the robot that has one owner at a time."""

    name: str
    """Its name."""
    owner: Owner | None
    """The step that is using it."""
    quarantine: Quarantine | None
    """Why it is in quarantine, if it is."""
    kept_by: str | None = None
    """The run that keeps it from others, also between its steps and in a pause."""


class ResourceBoard(Contract):
    """Each resource with its owner or its quarantine, and whether a stop-all is latched."""

    stopped: bool
    """Whether a stop-all is latched."""
    resources: list[Resource]
    """The resources."""


def quarantine_message(resource: str, cause: Quarantine) -> str:
    return f"{resource!r} is quarantined: {cause.in_words} Look at the robot, then release it."


Verdict = Literal["requested", "confirmed", "reported", "released", "unconfirmed"]
"""How far a stop-all has got.

- `requested`: Runs or stop capabilities have yet to end, or the robot may still be braking. There
  may be alarms already.
- `confirmed`: Every end was seen, any body was measured at rest, and each rest sensor has shown
  rest since the stop.
- `reported`: Every end was seen, but for some part there is only the driver's word that it is at
  rest.
- `released`: A person has vouched for a part that was not seen at rest.
- `unconfirmed`: Something may still be moving. The alarms say what.
"""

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
    """An id that stays the same for as long as this alarm lasts."""
    headline: str
    """The warning in a few words."""
    text: str
    """What may be moving, and why."""
    release: str | None = None
    """The NAME for `POST /resources/NAME/release`, if a person's word can end this alarm."""


class Status(Struct, frozen=True):
    """Whether the robot has stopped. A screen should show these words as they are.

    This is the reply to `GET /status`, and the payload of the log's `status` entries.
    """

    ts: float
    """The host's own time. Give it as `seen` to a request that must not undo a later stop or
    pause."""
    stopped: bool
    """Whether a stop-all is latched."""
    verdict: Verdict | None
    """How far that stop-all has got. It is null if there is none."""
    headline: str
    """The verdict in words. It is empty if there is no verdict."""
    detail: str
    """What the verdict rests on. It is empty if there is no verdict."""
    causes: list[str]
    """A sentence for each cause of the latch, as it stands now."""
    resume_refusal: str | None
    """Why a resume would be refused now. It is null if a resume would work."""
    standstill: str | None
    """Why rules and behaviors may not move the robot, although no stop-all is latched. It is null
    if they may."""
    alarms: list[Alarm]
    """What may be moving. There can be alarms with or without a stop-all."""
    operator_may_resume: bool = False
    """Whether the operator's token may resume. It may if interlocks alone set the latch, and they
    interrupted no motion."""
    log_id: str = ""
    """The id of the host's log. No other host has the same, and a restart changes it."""
