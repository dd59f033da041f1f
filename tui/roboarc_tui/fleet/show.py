"""Goes between the fleet's screen and its robots', and lets no way of ending hide a stop."""

import os
import signal
import sys
import termios
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

from roboarc.contracts.text import printable
from roboarc_tui.fleet.app import FleetDashboard, MemberDashboard
from roboarc_tui.fleet.source import FleetSource
from roboarc_tui.sources.workflow_files import WorkflowFiles

ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)


def show_fleet(source: FleetSource, files: Callable[[], WorkflowFiles]) -> int:
    """Show the screens until one is quit. Print what is left undone, and return the exit status."""
    with source:
        try:
            status = _go_between_screens(source, files)
        finally:
            is_undone = _finish(source)
    return status or int(is_undone)


def _go_between_screens(source: FleetSource, files: Callable[[], WorkflowFiles]) -> int | None:
    overview = FleetDashboard(source)
    while True:
        _finish_on_a_signal(source)
        if (member := overview.run()) is None:
            return overview.return_code
        _finish_on_a_signal(source)
        opened = MemberDashboard(source, member, files())
        _finish_on_a_signal(source, opened)
        opened.run()
        opened.hand_over()
        if not opened.was_left:
            return opened.return_code
        overview = FleetDashboard(source, member.name)


def _finish_on_a_signal(source: FleetSource, opened: MemberDashboard | None = None) -> None:
    """Take the signals that end a process. A screen takes two of them, and does not give them back.

    This does not wait for the screen to close, since its terminal may have gone.
    """

    def end(number: int, _: FrameType | None) -> None:
        if opened:
            opened.hand_over()
        _finish(source)
        os._exit(128 + number)

    for number in ENDING:
        signal.signal(number, end)


def _finish(source: FleetSource) -> bool:
    """Give the stops their last seconds. Print those that are left undone, and say if any is."""
    for number in ENDING:
        signal.signal(number, signal.SIG_IGN)
    source.close()
    undone = list(source.left_undone())
    with suppress(OSError, termios.error):
        termios.tcflush(0, termios.TCIFLUSH)  # Or the shell would get the keys that no screen read.
        for line in undone:
            print(printable(f"! {line}"), file=sys.__stdout__, flush=True)
    return bool(undone)
