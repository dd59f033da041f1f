"""A typed Trio client for a running host. The names here are public API too."""

from roboarc.client.calls import Client
from roboarc.client.connection import Refused, Unreachable
from roboarc.client.following import HostRestarted, LinkLost, LogUpdate
from roboarc.contracts.api import LogFrame

__all__ = [
    "Client",
    "HostRestarted",
    "LinkLost",
    "LogFrame",
    "LogUpdate",
    "Refused",
    "Unreachable",
]
