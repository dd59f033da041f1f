"""Keeps a stop at the default address from passing for the stop of a robot hosted elsewhere."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from roboarc.client import Unreachable
from roboarc.contracts.api import DEFAULT_PORT
from roboarc.contracts.text import printable
from roboarc.errors import StopNotConfirmed
from roboarc.store.machine import Note, live_hosts


@contextmanager
def minding_other_hosts(url: str | None) -> Iterator[None]:
    """Wrap a stop that is sent to `url`. Raises `StopNotConfirmed` if it missed every real robot.

    That is when nobody named a host, and this machine's robots have theirs at other addresses.
    """
    if url or os.environ.get("ROBOARC_URL", "").strip():
        yield
        return
    try:
        yield
    except Unreachable as error:
        _raise_if_missed(str(error))
        raise
    _raise_if_missed("the host at the default address drives no real robot")


def _raise_if_missed(why: str) -> None:
    hosts = live_hosts()
    if hosts and not any((it.url or "").endswith(f":{DEFAULT_PORT}") for it in hosts.values()):
        missed = (f"{robot} was NOT stopped: {_how_to_stop(it)}" for robot, it in hosts.items())
        raise StopNotConfirmed("\n".join([why, *map(printable, missed)]))


def _how_to_stop(host: Note) -> str:
    if host.url:
        return f"roboarc stop --connect {host.url}"
    return f"its host has no port, so end it with `kill {host.pid}`"
