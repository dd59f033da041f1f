"""Words and reports the exceptions that nobody expected, such as a bug in an adapter."""

import traceback

from roboarc.contracts.text import clip, printable
from roboarc.errors import RoboArcError
from roboarc.event_log import EventLog

MAX_TRACEBACK_LINES = 40


def first_of(error: BaseException) -> BaseException:
    """Return the first exception inside any exception groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def text_of(error: BaseException) -> str:
    """Return an exception's message, even if its own `__str__` is broken."""
    return clip(printable(str(traceback.TracebackException(type(error), error, None))))


def traceback_of(error: BaseException) -> str:
    """Return the last lines of an exception's traceback."""
    lines = "".join(traceback.format_exception(first_of(error))).splitlines()
    return "\n".join(clip(printable(line), 300) for line in lines[-MAX_TRACEBACK_LINES:])


def report(log: EventLog, headline: str, error: BaseException) -> None:
    """Write an exception to the log as notices. They reach stderr without blocking the host."""
    if isinstance(first_of(error), RoboArcError):  # It says all, and is no fault in the code.
        log.notify(f"{headline}: {text_of(first_of(error))}")
        return
    for line in f"{headline}:\n{traceback_of(error)}".split("\n"):
        log.notify(line)
