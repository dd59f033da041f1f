"""Finds the node at which each failure began. Its parents only pass the same error on."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from roboarc.contracts.results import ErrorInfo
from roboarc.event_log import Entry

CHILDLESS = ("capability", "fail", "ask")
REMEMBERED_ERRORS = 256


class Failure(NamedTuple):
    at: str
    node_id: str
    code: str
    reason: str
    message: str

    @classmethod
    def of(cls, at: str, node_id: str, error: ErrorInfo) -> "Failure":
        return cls(at, node_id, error.code, str(error.details.get("reason") or ""), error.message)


class _Ending(msgspec.Struct):
    node_type: str
    error: ErrorInfo | None


class _NodeFinished(msgspec.Struct):
    type: str
    node_id: str | None
    occurred_at: str
    data: msgspec.Raw


class FailureFinder:
    """Reads one run's entries, in order."""

    def __init__(self) -> None:
        self._origins: dict[tuple[str, str], str] = {}

    def find(self, entries: list[Entry]) -> Iterator[Failure]:
        for entry in entries:
            if entry.kind != "event" or b'"error":{' not in entry.payload:
                continue
            event = msgspec.json.decode(entry.payload, type=_NodeFinished)
            if event.type != "node.finished" or event.node_id is None:
                continue
            ending = msgspec.json.decode(event.data, type=_Ending)
            if ending.error and self._began_at(event.node_id, ending.node_type, ending.error):
                yield Failure.of(event.occurred_at, event.node_id, ending.error)

    def _began_at(self, node_id: str, node_type: str, error: ErrorInfo) -> bool:
        origin = self._origins.pop((error.code, error.message), node_id)
        if node_type in CHILDLESS:
            origin = node_id
        self._origins[error.code, error.message] = origin
        if len(self._origins) > REMEMBERED_ERRORS:
            del self._origins[next(iter(self._origins))]
        return origin == node_id
