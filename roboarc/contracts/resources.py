"""Who holds which part of the robot, and which parts may still be moving."""

from roboarc.contracts.base import Contract


class Owner(Contract):
    run_id: str
    node_id: str
    invocation_id: str


class Quarantine(Contract):
    """The invocation that ended unconfirmed, and how."""

    run_id: str
    node_id: str
    invocation_id: str
    code: str
    cause: str
    since: str


class Resource(Contract):
    name: str
    owner: Owner | None
    quarantine: Quarantine | None


class ResourceBoard(Contract):
    stopped: bool
    resources: list[Resource]


def quarantine_message(resource: str, cause: Quarantine) -> str:
    return f"{resource!r} is quarantined: {cause.cause} Look at the robot, then release it."
