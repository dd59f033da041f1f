"""Prints the host's notices on stderr."""

import sys
from contextlib import AbstractAsyncContextManager

import msgspec

from roboarc.contracts.events import Notice
from roboarc.event_log import Entry, EventLog
from roboarc.export.lines import copy_lines
from roboarc.export.outlet import Outlet


def print_notices(log: EventLog) -> AbstractAsyncContextManager[None]:
    cursor, stderr = log.notices.cursor(), Outlet.of(sys.stderr)
    return copy_lines(cursor, stderr, notice_line, name="stderr", notify=log.notify)


def notice_line(entry: Entry) -> bytes:
    return f"roboarc: {msgspec.json.decode(entry.payload, type=Notice).text}\n".encode()
