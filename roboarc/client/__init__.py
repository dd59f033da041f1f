"""A typed Trio client for a running host."""

from roboarc.client.address import DEFAULT_URL
from roboarc.client.calls import Client
from roboarc.client.failures import Refused, Unreachable
from roboarc.client.following import HostRestarted, LinkLost, LogUpdate

__all__ = [
    "DEFAULT_URL",
    "Client",
    "HostRestarted",
    "LinkLost",
    "LogUpdate",
    "Refused",
    "Unreachable",
]
