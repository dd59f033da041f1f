"""The hosts of one life, which follow each other on a real store."""

import os
import shutil
import tempfile
from contextlib import asynccontextmanager, nullcontext
from functools import cache
from pathlib import Path

import msgspec
import trio

import roboarc
from roboarc.assembly import open_host
from roboarc.contracts.announcements import Released
from roboarc.engine.options import EngineOptions
from roboarc.engine.rule_files import Rulebook
from roboarc.engine.rules import Inhibit, React, RuleSet
from roboarc.execution.idle import when_idle
from roboarc.execution.runtime import RuntimeConfig
from roboarc.store.options import StoreOptions
from roboarc.support.clock import run_virtual
from tests.helpers.support import read_all
from tests.lives.drawing import RESTARTS

IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # Each commit waits for a sync.


def in_virtual_time(play, life, *more):
    """Run `play(life, folder, *more)`. Only a life with a restart has a folder, for its store."""
    if not any(each.kind in RESTARTS for each in life.happenings):
        return run_virtual(play, life, None, *more, seed=life.seed)
    with tempfile.TemporaryDirectory(dir=IN_MEMORY) as folder:
        return run_virtual(play, life, Path(folder), *more, seed=life.seed)


class Hosts:
    """Opens one host after another on the same robot.

    `host` is the one that takes requests, or None between two. It takes them while it exits, too.
    """

    def __init__(self, robot, folder, on_open):
        self.robot, self.record, self.life = robot, robot.record, robot.life
        self.host = None
        self.workflow = cache(self._parse)
        self._on_open = on_open
        self._store = folder and folder / "0.db"
        self._leave = trio.CancelScope()
        self._gone = trio.Event()
        self._down_s = 0
        self._last_events = []  # Of (run, the seq of its last event before its host was gone).

    async def keep_one_up(self, nursery):
        while True:
            self._gone = trio.Event()
            nursery.start_soon(self._run_host)
            await self._gone.wait()
            if self._down_s is None:
                return
            await trio.sleep(self._down_s)

    def restart(self, kind, down_s):
        if kind == "sigterm":
            self.host.arbiter.latch("SIGTERM", "process")
        (self.crash if kind == "crash" else self.exit)(down_s)

    def exit(self, down_s):
        """Leave the host's block. The next one starts `down_s` after it has closed."""
        self._down_s = down_s
        self._leave.cancel()

    def crash(self, down_s):
        """Kill the host. After `down_s`, the next one opens a copy of the store as it is now.

        With None for `down_s`, there is no next host.
        """
        if down_s is not None:
            left, self._store = self._store, self._store.with_stem(str(len(self.record.links)))
            for suffix in ("", "-wal"):
                shutil.copyfile(f"{left}{suffix}", f"{self._store}{suffix}")
        self._let_go()
        self.robot.link.cut()
        self._gone.set()
        self.exit(down_s)

    async def read_events(self):
        """Join what each host knew of each run. A later one has not all that a crash lost."""
        for run, last_seq in self._last_events:
            events = self.record.events.setdefault(run.run_id, [])
            async for event in run.stream():
                events[event.seq - 1 :] = [event] if event.seq > 1 else events or [event]
                if event.seq == last_seq:
                    break

    def _let_go(self):
        self._last_events += [(run, run.last_seq) for run in self.host.runtime.list_runs()]
        self.record.releases += [
            msgspec.json.decode(entry.payload, type=Released)
            for entry in read_all(self.host.log.announcements)
            if entry.kind == Released.kind
        ]
        self.host = None

    async def _run_host(self):
        gone, self._leave = self._gone, (leave := trio.CancelScope())
        async with open_host(
            self.robot.profile,
            config=RuntimeConfig(cleanup_ms=self.life.cleanup_ms),
            parts=[self._taking_requests],
            engine=self._engine_options(),
            store=StoreOptions(path=self._store),
        ):
            link = self.robot.link
            with leave:
                await trio.sleep_forever()
        link.cut()
        gone.set()

    @asynccontextmanager
    async def _taking_requests(self, host):
        self.host, self.robot.link.runtime = host, host.runtime
        host.runtime.on_start(lambda run: self._note_run(host, run))
        self._on_open(host)
        idle = self.life.idle and self.workflow(self.life.idle)
        async with when_idle(host.runs, lambda: idle, host.log) if idle else nullcontext():
            yield
        if self.host is host:
            self._let_go()

    def _note_run(self, host, run):
        if self.host is host:  # A host that has crashed plays on in this process, unheard.
            self.record.created.setdefault(run.run_id, self.record.now())

    def _parse(self, name):
        return roboarc.parse_workflow(msgspec.json.encode(self.life.documents[name]).decode())

    def _engine_options(self):
        engine = self.life.engine
        if engine is None or engine.hz is None:
            return None
        return EngineOptions(hz=engine.hz, alive=engine.alive, rules=self._rulebook())

    def _rulebook(self):
        if not (drawn := self.life.rules):
            return None
        rules = [
            msgspec.convert(
                {"id": sense, "when": {"field": sense, "op": "is_true"}, **keys},
                Inhibit if "cancel" in keys else React,
            )
            for sense, keys in drawn.items()
        ]
        started = {n: self.workflow(it["workflow"]) for n, it in drawn.items() if "workflow" in it}
        # Given as data, since reading them from files would take as long as the life.
        book = Rulebook(Path("rules.toml"), None, self.robot.profile.senses, optional=True)
        book.rules = RuleSet(tuple(rules), started, senses=self.robot.profile.all_senses)
        return book
