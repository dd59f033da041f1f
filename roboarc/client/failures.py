"""The ways in which a call fails, and the words for them."""

import os

import httpx
import msgspec

from roboarc.contracts import tolerant
from roboarc.contracts.api import Problem
from roboarc.contracts.reports import ValidationReport
from roboarc.errors import InvalidWorkflow, RoboArcError


class Unreachable(RoboArcError):
    """The host gave no answer, so it may or may not have acted on the request."""


class NoReply(Unreachable):
    """The request was sent. With any other `Unreachable`, there was not even a connection."""


class Refused(RoboArcError):
    """The host answered with an error; `status` is the HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def refusal(url: str, status: int, body: bytes) -> RoboArcError:
    try:
        detail = tolerant.decode(body, Problem).detail
    except msgspec.DecodeError:
        if status >= 500:  # From a proxy, which cannot say whether the host got the request.
            return NoReply(f"the host behind {url} did not answer (HTTP {status})")
        return Refused(status, f"{url} does not answer as a RoboArc host: HTTP {status}")
    if isinstance(detail, ValidationReport):
        return InvalidWorkflow(detail)
    if isinstance(detail, list):
        return Refused(status, "; ".join(problem.msg for problem in detail))
    return Refused(status, detail)


def root_cause(error: BaseException) -> str:
    if isinstance(error, httpx.TimeoutException):
        return "timed out"
    while cause := error.__cause__ or error.__context__:
        error = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else cause
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return getattr(error, "strerror", None) or str(error) or "connection lost"
