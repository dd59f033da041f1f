"""Two pages in Chromium, which watch the host for a whole piece."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import trio
from playwright.sync_api import expect

from tests.page.browser import PHONE, button, chromium, press, visit

TOKENS = {"ROBOARC_TOKEN": "the-supervisors", "ROBOARC_OPERATOR_TOKEN": "the-operators"}


class Pages:
    """The operator's `phone` and the supervisor's `desk`. Playwright keeps to one thread."""

    def __init__(self):
        self._thread, self._stack, self._pages = ThreadPoolExecutor(1), ExitStack(), {}

    async def _do(self, action):
        await trio.to_thread.run_sync(self._thread.submit(action).result)

    async def open(self, url):
        def visit_both():
            browser = self._stack.enter_context(chromium())
            devices = {"desk": {}, "phone": PHONE}
            for (name, device), token in zip(devices.items(), TOKENS.values(), strict=True):
                page = visit(browser, f"{url}/#token={token}", **device)
                self._pages[name] = self._stack.enter_context(page)

        await self._do(visit_both)

    def close(self):
        """Fails if a script of either page has failed."""
        self._thread.submit(self._stack.close).result()

    async def press(self, page, label):
        await self._do(lambda: press(button(self._pages[page], label)))

    async def stop(self, page):
        await self._do(lambda: button(self._pages[page], "Stop").click())

    async def both_show(self, words):
        def look():
            for page in self._pages.values():
                expect(page.locator("body")).to_contain_text(words)

        await self._do(look)
