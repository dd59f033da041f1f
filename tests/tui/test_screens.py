"""The main states, as text, so they must be clear without color. Renew with --snapshot-update."""

import os
import time
from random import Random
from unittest import mock

import msgspec
import pytest
import trio

from roboarc import SenseReport, load_workflow
from roboarc.contracts.api import LogEntry, LogFrame
from roboarc.contracts.status import Alarm, Status
from roboarc.robot.plugins import load_profile
from roboarc.support.clock import run_virtual, unix_time
from roboarc.workflow.files import bundled
from roboarc_tui.app import Dashboard
from roboarc_tui.keys import When
from roboarc_tui.model.connection import HostConnection
from roboarc_tui.model.dashboard import Model
from tests.bridge.hosts import open_mock, rulebook
from tests.helpers.support import ROOT
from tests.tui.pilot import on_asyncio, operate

SMALL, LARGE = (80, 24), (200, 50)
STATES = {  # The example, when it is cancelled, when the screen is looked at, its size, and keys.
    "running": ("delivery", None, 0.65, SMALL, ""),
    "running, large": ("delivery", None, 3.0, LARGE, ""),
    "canceling": ("patrol", 2, 2.25, SMALL, ""),
    "canceled": ("patrol", 2, 3, SMALL, ""),
    "unconfirmed": ("stuck-arm", 1, 4, SMALL, ""),
    "stale": ("patrol", None, 1.05, SMALL, ""),
    "behavior": ("greet", None, 0.55, SMALL, "b"),
    "help": ("patrol", None, 1.05, SMALL, "?"),
}


@pytest.fixture(autouse=True)
def _in_greenwich(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


async def host_log(example, cancel_s, look_s):
    async with open_mock(rules=rulebook(ROOT / "examples/rules/front-desk.toml")) as host:
        run = host.runtime.start(load_workflow(bundled()[example]))
        if example == "greet":
            host.engine.report(SenseReport(speech=True, doa=0.4, rms=0.03))
        if cancel_s:
            await trio.sleep_until(cancel_s)
            run.cancel("dashboard")
        await trio.sleep_until(look_s)
        cursor, entries = host.log.cursor(), []
        while batch := cursor.read_nowait().entries:
            entries += [LogEntry(e.position, e.kind, msgspec.Raw(e.payload)) for e in batch]
        return LogFrame("log", cursor.position, cursor.position, unix_time(), 0, entries)


@pytest.mark.parametrize("state", STATES)
def test_screen(state, snapshot):
    *story, size, keys = STATES[state]
    with (
        mock.patch("time.time", return_value=1.8e9),
        mock.patch.object(os, "urandom", Random(0).randbytes),
    ):
        frame = run_virtual(host_log, *story)
    age = 0
    model = Model(connection := HostConnection("http://robot:8000", clock=lambda: age))
    model.profile, model.offers.looked = "mock", True
    model.titles = {each.id: each.title for each in load_profile("mock").manifests}
    connection.note_frame(frame)
    for entry in frame.entries:
        model.apply_entry(entry)
    model.trust_status()
    model.follow_newest_run()
    age = 3 if state == "stale" else 0

    @on_asyncio
    async def look():
        async with operate(
            Dashboard(model, When.LIVE | When.CONTROL, trio.sleep_forever), size
        ) as at:
            await at.press(*keys)
            assert await at.settled_screen() == snapshot

    look()


@on_asyncio
async def test_alarms_that_do_not_fit_are_still_named():
    model = Model(connection := HostConnection("http://robot:8000", clock=lambda: 0))
    connection.note_frame(LogFrame("log", 0, 0, 0.0, 0, []))
    alarms = [Alarm(f"{n}", "NOT confirmed", f"joint{n} " * 30, f"joint{n}") for n in range(14)]
    model.apply_status(Status(0.0, False, None, "", "", [], None, None, alarms))
    async with operate(Dashboard(model, When.LIVE | When.CONTROL, trio.sleep_forever)) as at:
        screen = await at.settled_screen()
    assert all(alarm.release in screen for alarm in alarms)
    assert "…and 3 more" in screen
