"""A real host on a free loopback port: as its own process, or inside the test's Trio run."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import msgspec
import trio

from roboarc.client import Client
from roboarc.contracts.workflow import Workflow
from roboarc.host import Host, open_host
from roboarc.robot.plugins import load_profile
from roboarc.service.server import listen, open_service
from tests.support import ROBOARC

PATIENCE_S = 60


def document(capability="demo.instant_success", **args):
    """A workflow of one capability, as JSON data."""
    node = {"id": "step", "type": "capability", "capability": {"id": capability, "version": 1}}
    return {"id": "job", "name": "Job", "workflow": {**node, "args": args}}


def workflow(capability="demo.instant_success", **args):
    return msgspec.convert(document(capability, **args), Workflow)


def environment(**variables):
    """Ours, without whatever would point the product at a host or a broker of the developer's."""
    foreign = ("ROBOARC_URL", "ROBOARC_TOKEN", "REACHY_MQTT_URL")
    return {name: value for name, value in os.environ.items() if name not in foreign} | variables


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


async def eventually(condition):
    with trio.fail_after(PATIENCE_S):
        while not (result := condition()):
            await trio.sleep(0.005)
    return result


@dataclass
class ServedProcess:
    url: str
    process: subprocess.Popen
    http: httpx.Client  # Blocking, with paths below /api/v1.
    stderr_path: Path

    def stderr(self):
        return self.stderr_path.read_text()

    def start(self, body, **query):
        """Start a run, and return its id once its first node has begun."""
        reply = self.http.post("/runs", json=body, params=query)
        assert reply.status_code == 201, reply.text
        run_id = reply.json()["run_id"]
        wait_until(lambda: self.http.get(f"/runs/{run_id}").json()["last_seq"] > 1)
        return run_id

    def result(self, run_id):
        return wait_until(lambda: self.http.get(f"/runs/{run_id}").json()["result"])


@contextmanager
def serve_process(*flags, env=None, command=(ROBOARC, "serve"), **popen_options):
    """`roboarc serve --port 0 FLAGS`, with the variables in `env` added."""
    env = environment(**env or {})
    headers = {"Authorization": f"Bearer {token}"} if (token := env.get("ROBOARC_TOKEN")) else {}
    with tempfile.NamedTemporaryFile() as errors:
        arguments = [*command, "--port", "0", *map(str, flags)]
        options = {"stdout": subprocess.PIPE, "stderr": errors, "text": True, **popen_options}
        with subprocess.Popen(arguments, env=env, **options) as process:
            try:
                url = process.stdout.readline().strip()
                assert url, Path(errors.name).read_text()
                with httpx.Client(
                    base_url=f"{url}/api/v1",
                    headers=headers,
                    timeout=PATIENCE_S,
                    trust_env=False,
                    verify=False,  # Plain HTTP: loading certificates would only take time.
                ) as http:
                    yield ServedProcess(url, process, http, Path(errors.name))
            finally:
                process.send_signal(signal.SIGKILL)


@dataclass
class ServedHost:
    url: str
    host: Host
    client: Client


@asynccontextmanager
async def serve_in_process(profile=None, *, port=0, routes=lambda host: (), **host_options):
    """A host (`mock` unless given) with the service as its last part."""
    listener = listen("127.0.0.1", port)
    parts = [
        *host_options.pop("parts", ()),
        lambda host: open_service(listener, host.runtime, routes(host)),
    ]
    async with (
        open_host(profile or load_profile("mock"), parts=parts, **host_options) as host,
        Client(listener.url, name="test") as client,
    ):
        yield ServedHost(listener.url, host, client)
