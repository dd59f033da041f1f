"""Where the robot works: one host after another, on a small disk and with a clock of its own."""

import random
import shutil
import signal
import sys
import sysconfig
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import psutil
import trio

from roboarc.client import Client
from tests.helpers.alert_receiver import AlertReceiver
from tests.helpers.json_server import JsonServer
from tests.helpers.prometheus import prometheus
from tests.helpers.served import serve_process
from tests.helpers.support import free_port, require_file
from tests.soak.day.library import RULES, SETTINGS, write_library
from tests.soak.day.robot import Robot
from tests.soak.day.screens import TOKENS, Pages
from tests.soak.soak_host import small_disk

SERVE = (sys.executable, "-m", "tests.soak.day.profile", "serve")
FAKETIME = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "faketime/libfaketimeMT.so.1")
KEEP_RUNS = 50  # So that the host's memory of runs is full before its size is judged.
ROOM_MIB = 256  # On the disk, beyond what earlier pieces have stored.


class Building(JsonServer):
    """Takes the reports of deliveries. Now and then it is slow, or fails after it has taken one."""

    def __init__(self, record, seed):
        super().__init__()
        self.is_hung = False
        self._record, self._dice = record, random.Random(seed)

    def answer(self, request, body):
        self._record.note("report", **body)
        if self._dice.random() < 0.02:
            self._record.note("slow reply")
            time.sleep(0.3)
        while self.is_hung:
            time.sleep(0.01)
        return 500 if self._dice.random() < 0.005 else 200, {}


class Receiver(AlertReceiver):
    def __init__(self, record):
        super().__init__()
        self._record = record

    def answer(self, request, body):
        if self.status == 200:
            self._record.note("alert", title=body["title"], text=body["message"])
        return super().answer(request, body)


class Site:
    def __init__(self, record, folder, scratch):
        self.record, self.robot, self.pages = record, Robot(record), Pages()
        self.folder, self.scratch, self.port = folder, scratch, free_port()
        self.edition = record.piece * 100_000
        self.life = ExitStack()

    def set_clock(self, days):
        """Set how far the host's wall clock is off. It takes a second to notice."""
        (new := self.scratch / "new-clock").write_text(f"{days:+}d")
        new.rename(self.scratch / "clock")

    def write_library(self, edition):
        write_library(self.scratch / "library", edition)

    async def start_host(self):
        env = TOKENS | dict.fromkeys(["XDG_STATE_HOME", "ROBOARC_MACHINE_DIR"], str(self.folder))
        env |= {
            "ROBOT_PORT": str(self.robot_port),
            "LD_PRELOAD": str(require_file(FAKETIME, "apt-get install libfaketime")),
            "FAKETIME_TIMESTAMP_FILE": str(self.scratch / "clock"),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # Or a thread that waits for the GIL spins.
        }
        flags = ("--port", self.port, "--store", self.disk / "robot.db", "--keep-days", 1)
        flags += ("--workflows", self.scratch / "library", "--idle", "home")
        flags += ("--profile-config", self.scratch / "site.toml", "--keep-runs", KEEP_RUNS)
        flags += ("--rules", self.scratch / "rules.toml")
        self.record.note("host started")
        self.alerts = self.record.watch("alert")  # Those of this host.
        serving = serve_process(*flags, command=SERVE, env=env)
        self.host = await trio.to_thread.run_sync(self.life.enter_context, serving)

    async def end_host(self, how):
        process = self.host.process
        assert process.poll() is None, f"the host has died:\n{self.host.stderr()}"
        process.send_signal(how)
        status = await trio.to_thread.run_sync(process.wait, 60)
        if how == signal.SIGKILL:
            self.record.note("stopped", by="crash")
        else:
            self.record.note("clean exit", status=status, signal=how.name)
        assert "Traceback" not in self.host.stderr(), self.host.stderr()
        self.life.close()

    async def query(self, expression):
        """Return the value that Prometheus gives for an expression, or None."""
        samples = await trio.to_thread.run_sync(self.samples, expression)
        return float(samples[0]["value"][1]) if samples else None

    def measure_host(self):
        host = psutil.Process(self.host.process.pid)
        mib = sum(each.memory_info().rss for each in host.children()) / 2**20
        sizes = {"files": host.num_fds(), "threads": host.num_threads(), "children_mib": mib}
        self.record.note("size", mib=host.memory_info().rss / 2**20, **sizes)


@contextmanager
def store_disk(folder):
    """Yield a small disk with the store of the last piece, and keep its store for the next."""
    (kept := folder / "kept").mkdir(exist_ok=True)
    size = sum(each.stat().st_size for each in kept.iterdir()) + ROOM_MIB * 2**20
    with small_disk(folder / "disk", size) as disk:
        shutil.copytree(kept, disk, dirs_exist_ok=True)
        try:
            yield disk
        finally:
            shutil.rmtree(kept)
            shutil.copytree(disk, kept, ignore=shutil.ignore_patterns("ballast"))


@asynccontextmanager
async def open_site(record, folder, seed):
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = Site(record, folder, scratch)
        site.disk = stack.enter_context(store_disk(folder))
        site.building = stack.enter_context(Building(record, seed))
        site.receiver = stack.enter_context(Receiver(record))
        scraping = prometheus(scratch / "prometheus", site.port, TOKENS["ROBOARC_OPERATOR_TOKEN"])
        site.samples = stack.enter_context(scraping)
        stack.push(site.life)
        stack.callback(site.pages.close)
        settings = SETTINGS.format(building=site.building.url, receiver=site.receiver.address)
        (scratch / "site.toml").write_text(settings)
        (scratch / "rules.toml").write_text(RULES)
        site.write_library(site.edition)
        site.set_clock(0)
        record.note("library", edition=site.edition)
        url, token = f"http://127.0.0.1:{site.port}", TOKENS["ROBOARC_TOKEN"]
        async with trio.open_nursery() as nursery, Client(url, token=token) as site.client:
            site.robot_port = await nursery.start(site.robot.live)
            await site.start_host()
            await site.pages.open(url)
            try:
                yield site
            finally:
                if site.host.stderr_path.exists():
                    shutil.copy(site.host.stderr_path, folder / "last-host.log")
            nursery.cancel_scope.cancel()
