"""Tells a host that is only busy from one that has said no."""

from roboarc.client import Refused


def is_busy(error: Exception) -> bool:
    """Whether the host turned the request away unread, so that a later one may work."""
    return isinstance(error, Refused) and error.status == 429
