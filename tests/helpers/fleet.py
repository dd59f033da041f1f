"""A real fleet on loopback: Temporal's development server, hosts with stores, and their workers."""

import asyncio
import json
import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from roboarc.contracts.api import RunFilter
from roboarc.contracts.events import parse_time
from roboarc.fleet.file import read_fleet
from roboarc.store import queries
from roboarc.store.schema import open_to_read
from tests.helpers.link import Link
from tests.helpers.served import environment, serve_process
from tests.helpers.support import (
    ROBOARC,
    call,
    free_port,
    require_module,
    require_program,
    wait_until,
)

TRIP = """
workflow_schema_version: 3
id: trip
name: Trip
inputs:
  tag: {type: string, default: ""}
  ms: {type: duration_ms, default: 10, maximum: 600000}
  stop_ms: {type: duration_ms, default: 50}
  charge: {type: number, default: 20}
outputs: {tag: inputs.tag}
start_when: {field: battery, op: gt, value: {ref: inputs.charge}}
workflow: {do: demo.move, bind: {duration_ms: inputs.ms, stop_ms: inputs.stop_ms}}
"""
SERVER_SETTINGS = (
    "frontend.enableServerVersionCheck=false",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
)


def is_listening(port):
    with socket.socket() as caller:
        return caller.connect_ex(("127.0.0.1", port)) == 0


class TemporalServer:
    def __init__(self, folder, namespaces=()):
        require_module("temporalio")
        self.program = require_program("temporal")
        self.port = free_port()
        self.process = None
        self.log = folder / "temporal.log"
        self._command = [self.program, "server", "start-dev", "--headless", "--ip=127.0.0.1"]
        self._command += [f"--port={self.port}", f"--db-filename={folder / 'temporal.db'}"]
        self._command += [f"--dynamic-config-value={each}" for each in SERVER_SETTINGS]
        self._command += [f"--namespace={name}" for name in namespaces]

    def start(self):
        env = environment(TEMPORAL_VERSION_CHECK_DISABLED="1")
        self.log.write_text("")
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, env=env, stdout=log, stderr=log)
        wait_until(lambda: "Server:" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class StoredRun(NamedTuple):
    robot: str
    run_id: str
    tag: str
    state: str
    unconfirmed: bool
    started_at: float
    finished_at: float | None


class Robot:
    """One robot's host and worker. Every client reaches the host through `link`."""

    def __init__(self, site, name):
        self.name, self._site = name, site
        self.folder = site.folder / name
        self.library = self.folder / "workflows"
        self.library.mkdir(parents=True)
        (self.library / "trip.yaml").write_text(TRIP)
        self.store = self.folder / "store.db"
        self.link, self.temporal_link = Link(), Link(site.temporal.port)
        self.host = self.worker = None
        self._serving = ExitStack()

    def start_host(self, *flags, store=True):
        flags = ["--workflows", self.library, *flags, *(["--store", self.store] if store else [])]
        env = {"ROBOARC_TOKEN": self._site.tokens[f"{self.name.upper()}_TOKEN"]}
        self.host = self._serving.enter_context(serve_process(*flags, env=env))
        self.link.target = self.host.port

    def kill_host(self):
        self._serving.close()

    def put_right(self):
        """Do as a person would after a crash: look at the robot, release it, and resume."""
        for alarm in self.host.http.get("/status").json()["alarms"]:
            self.host.http.post(f"/resources/{alarm['release']}/release")
        self.host.http.post("/resume")

    def start_worker(self, program=(ROBOARC,), stderr=None):
        file = self.folder / "fleet.toml"
        file.write_text(self._site.file_text(self.temporal_link.port))
        command = [*program, "fleet", "join", self.name, "--fleet", file]
        with (self.folder / "worker.log").open("w") as log:
            self.worker = subprocess.Popen(
                command, env=environment(**self._site.tokens), stdout=log, stderr=stderr or log
            )

    def worker_log(self):
        return (self.folder / "worker.log").read_text()

    def has_joined(self):
        assert self.worker.poll() is None, self.worker_log()
        return "has joined" in self.worker_log()

    def join(self):
        self.start_worker()
        wait_until(self.has_joined)

    def kill_worker(self):
        if self.worker:
            self.worker.kill()
            self.worker.wait()

    def runs(self):
        """Return the runs in the robot's own store, oldest first."""
        with closing(open_to_read(self.store)) as db:
            rows = list(queries.list_runs(db, RunFilter()))[::-1]
            firsts = [queries.outer_events(db, row.run_id)[0] for row in rows]
        return [
            StoredRun(
                self.name,
                row.run_id,
                first.data.get("inputs", {}).get("tag"),
                row.state,
                bool((error := row.summary().error) and error.unconfirmed),
                parse_time(row.started_at),
                parse_time(row.finished_at) if row.finished_at else None,
            )
            for row, first in zip(rows, firsts, strict=True)
        ]

    def close(self):
        self.kill_worker()
        self.kill_host()
        self.link.close()
        self.temporal_link.close()


class Site:
    """Robots by name, and their fleet's `file`. Put `tokens` in the environment to use that."""

    def __init__(self, folder, temporal, names, namespace="default"):
        self.folder, self.temporal, self.namespace = folder, temporal, namespace
        self.tokens = {f"{name.upper()}_TOKEN": f"secret-of-{name}" for name in names}
        self.robots = {name: Robot(self, name) for name in names}
        self.file = folder / "fleet.toml"
        self.file.write_text(self.file_text(temporal.port))

    def file_text(self, temporal_port):
        text = (
            f'[temporal]\naddress = "127.0.0.1:{temporal_port}"\nnamespace = "{self.namespace}"\n'
        )
        for name, robot in self.robots.items():
            text += f'[robots.{name}]\nurl = "127.0.0.1:{robot.link.port}"\n'
            text += f'token_env = "{name.upper()}_TOKEN"\n'
        return text

    def call(self, *arguments):
        """Run a verb of `roboarc fleet` in this process."""
        return call("fleet", *arguments, "--fleet", self.file)

    def queue(self, key, *arguments, workflow="trip"):
        tag = ["--set", f"tag={key}"] if workflow == "trip" else []
        queued = self.call("run", workflow, "--detach", "--key", key, *tag, *arguments)
        assert queued.exit_code == 0, queued.output

    def listed(self, key):
        """Return a mission as `fleet runs` has it."""
        missions = json.loads(self.call("runs", "--json").stdout)
        return next((it for it in missions if it["key"] == key), {"state": None})

    def wait_for(self, key, state):
        return wait_until(lambda: (it := self.listed(key))["state"] == state and it)

    def runs(self, *tags):
        """Return the runs in all of the stores, oldest first."""
        runs = [run for robot in self.robots.values() for run in robot.runs()]
        return sorted(
            (it for it in runs if not tags or it.tag in tags), key=lambda it: it.started_at
        )

    def in_temporal(self, action):
        """Return what `await action(client)` does, with a client of Temporal's own SDK."""
        from roboarc.fleet.temporal import Server

        async def connected():
            return await action((await Server.connect(read_fleet(self.file), "test")).client)

        return asyncio.run(connected())

    def status_in_temporal(self, key):
        return self.in_temporal(lambda it: it.get_workflow_handle(key).describe()).status.name

    def temporal_command(self, *arguments):
        where = [f"--address=127.0.0.1:{self.temporal.port}", f"--namespace={self.namespace}"]
        command = [self.temporal.program, *arguments, *where]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout


@contextmanager
def open_site(folder, temporal, names, namespace="default"):
    """Yield a site whose hosts and workers have yet to be started."""
    site = Site(folder, temporal, names, namespace)
    try:
        yield site
    finally:
        for robot in site.robots.values():
            robot.close()
