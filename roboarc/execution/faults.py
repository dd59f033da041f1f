"""Exceptions that nobody expected, as whoever has to mend them needs to see them."""

import traceback

from roboarc.contracts.text import clip, printable
from roboarc.errors import RoboArcError
from roboarc.event_log import EventLog

MAX_TRACEBACK_LINES = 40


def first_of(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def text_of(error: BaseException) -> str:
    """What `str` gives, even if the exception's own `__str__` is broken."""
    return clip(printable(str(traceback.TracebackException(type(error), error, None))))


def traceback_of(error: BaseException) -> str:
    """Its end, which says most."""
    lines = "".join(traceback.format_exception(first_of(error))).splitlines()
    return "\n".join(clip(printable(line), 300) for line in lines[-MAX_TRACEBACK_LINES:])


def tell(log: EventLog, headline: str, error: BaseException) -> None:
    """As notices, which reach stderr without the Trio thread waiting for it."""
    if isinstance(first_of(error), RoboArcError):  # It says all, and is no fault in the code.
        log.notify(f"{headline}: {text_of(first_of(error))}")
        return
    for line in f"{headline}:\n{traceback_of(error)}".split("\n"):
        log.notify(line)
