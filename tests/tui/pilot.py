"""Drives a dashboard with Textual's pilot, and reads its screen as text."""

import asyncio
import functools
import time
from contextlib import asynccontextmanager

from textual._context import visible_screen_stack

from roboarc_tui.live_app import LiveDashboard
from roboarc_tui.sources.workflow_files import WorkflowFiles


def on_asyncio(test):
    """Textual needs asyncio, where every other async test runs on Trio."""

    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return run


class Operator:
    def __init__(self, pilot):
        self.app = pilot.app
        self.press = pilot.press
        self._pilot = pilot

    def screen(self):
        # Without this, what is behind a dialog is drawn blank, and Textual caches that.
        visible_screen_stack.set(self.app._background_screens)
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips)

    async def settled_screen(self):
        for _ in range(4):  # A frame can change the layout, and that the next frame.
            self.app.paint()
            await self._pilot.pause()
        return self.screen()

    async def see(self, words):
        """Wait for the words, and return the screen that has them."""
        await self.until(lambda: words in self.screen())
        return self.screen()

    async def lose_sight_of(self, words):
        await self.until(lambda: words not in self.screen())

    async def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain, with:\n{self.screen()}"
            await asyncio.sleep(0.02)


@asynccontextmanager
async def operate(app, size=(80, 24)):
    async with app.run_test(size=size) as pilot:
        yield Operator(pilot)


def joined(url, *roots, size=(80, 24), are_examples=False, **options):
    return operate(LiveDashboard(url, WorkflowFiles(roots, are_examples), **options), size)


def inputs_of_runs(server):
    """Return the inputs of each run that the host has, the oldest first."""
    runs = reversed(server.http.get("/runs").json()["runs"])
    firsts = (server.http.get(f"/runs/{run['run_id']}/events").json()[0] for run in runs)
    return [first["data"].get("inputs", {}) for first in firsts]
