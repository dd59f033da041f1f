"""Two pages in Chromium and a real Prometheus, which watch the host for a whole piece."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx
import trio
from playwright.sync_api import expect

from tests.helpers.support import ROOT, free_port, require_program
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


@contextmanager
def prometheus(folder, port):
    """Scrape the host each second. Yield a function that gives the value of an expression."""
    shutil.copytree(ROOT / "examples/prometheus", folder)
    (folder / "token").write_text(TOKENS["ROBOARC_OPERATOR_TOKEN"])
    config, address = folder / "prometheus.yml", f"127.0.0.1:{free_port()}"
    config.write_text(config.read_text().replace(":8000", f":{port}").replace("15s", "1s"))
    command = [require_program("prometheus"), f"--web.listen-address={address}"]
    command += [f"--config.file={config}", f"--storage.tsdb.path={folder / 'data'}"]

    async def query(expression):
        async with httpx.AsyncClient(trust_env=False, verify=False) as http:
            with suppress(httpx.TransportError, ValueError, IndexError):
                reply = await http.get(f"http://{address}/api/v1/query?query={expression}")
                return float(reply.json()["data"]["result"][0]["value"][1])

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield query
        finally:
            process.kill()
