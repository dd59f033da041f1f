"""A real host on a free loopback port: as its own process, or inside the test's Trio run."""

import os
import signal
import socket
import subprocess
import tempfile
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from trio_websocket import ConnectionClosed, open_websocket_url
from wsproto import ConnectionType, WSConnection
from wsproto.events import Request

from roboarc.assembly import open_host
from roboarc.client import Client
from roboarc.host import Host
from roboarc.robot.plugins import load_profile
from roboarc.service.routes.robot import behavior_routes
from roboarc.service.transport.server import listen, open_service
from tests.helpers.support import ROBOARC, wait_until

PATIENCE_S = 60


def websocket(url, path, **options):
    return open_websocket_url(f"ws{url.removeprefix('http')}/api/v1{path}", **options)


async def read_to_the_end(reader):
    """Read a WebSocket until it closes. Return its frames, as text, and its close code."""
    frames = []
    try:
        while True:
            frames.append(await reader.get_message())
    except ConnectionClosed as closed:
        return frames, closed.reason.code


@contextmanager
def stalled_reader(url, path):
    """Open a WebSocket, and then never read from it."""
    address = httpx.URL(url)
    request = WSConnection(ConnectionType.CLIENT).send(
        Request(address.netloc.decode(), f"/api/v1{path}")
    )
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.connect((address.host, address.port))
        connection.sendall(request)
        assert connection.recv(12) == b"HTTP/1.1 101"
        yield connection


def environment(**variables):
    """Return our environment plus `variables`, less what names a developer's host or broker."""
    foreign = ("ROBOARC_URL", "ROBOARC_TOKEN", "ROBOARC_OPERATOR_TOKEN", "REACHY_MQTT_URL")
    return {name: value for name, value in os.environ.items() if name not in foreign} | variables


@dataclass
class Served:
    url: str

    @property
    def port(self):
        return httpx.URL(self.url).port


@dataclass
class ServedProcess(Served):
    process: subprocess.Popen
    http: httpx.Client  # Blocking, with paths below /api/v1.
    stderr_path: Path

    def verdict(self):
        return self.http.get("/status").json()["verdict"]

    def stderr(self):
        return self.stderr_path.read_text()

    def start(self, body, **query):
        """Start a run, and return its id once its first node has begun."""
        reply = self.http.post("/runs", json=body, params=query)
        assert reply.status_code == 201, reply.text
        run_id = reply.json()["run_id"]
        wait_until(lambda: self.http.get(f"/runs/{run_id}").json()["last_seq"] > 1)
        return run_id

    def states(self):
        return [run["state"] for run in self.http.get("/runs").json()["runs"]]

    def result(self, run_id):
        return wait_until(lambda: self.http.get(f"/runs/{run_id}").json()["result"])


@contextmanager
def serve_process(*flags, env=None, command=(ROBOARC, "serve"), **popen_options):
    """Run `roboarc serve FLAGS`, by default on a free port, with the variables in `env` added."""
    env = environment(**env or {})
    headers = {"Authorization": f"Bearer {token}"} if (token := env.get("ROBOARC_TOKEN")) else {}
    with tempfile.NamedTemporaryFile() as errors:
        arguments = [*command, *([] if "--port" in flags else ["--port", "0"]), *map(str, flags)]
        options = {"stdout": subprocess.PIPE, "stderr": errors, "text": True, **popen_options}
        with subprocess.Popen(arguments, env=env, **options) as process:
            try:
                url = process.stdout.readline().strip()
                assert url, Path(errors.name).read_text()
                with httpx.Client(headers=headers, **_http_options(url)) as http:
                    yield ServedProcess(url, process, http, Path(errors.name))
            finally:
                process.send_signal(signal.SIGKILL)


@dataclass
class ServedHost(Served):
    host: Host
    client: Client
    http: httpx.AsyncClient  # For what the typed client would not send.


@asynccontextmanager
async def serve_in_process(
    profile=None, *, port=0, origins=(), routes=(), library=None, tls=None, **host_options
):
    """Open a host with the service as its last part. The profile is `mock` unless given."""
    listener = listen("127.0.0.1", port, origins, tls)
    parts = [
        *host_options.pop("parts", ()),
        lambda host: open_service(
            listener, host, [*behavior_routes(host.engine), *routes], library
        ),
    ]
    async with (
        open_host(profile or load_profile("mock"), parts=parts, **host_options) as host,
        Client(listener.url, name="test") as client,
        httpx.AsyncClient(**_http_options(listener.url)) as http,
    ):
        yield ServedHost(listener.url, host, client, http)


def _http_options(url):
    # Plain HTTP, so loading certificates would only take time.
    return {"base_url": f"{url}/api/v1", "timeout": PATIENCE_S, "trust_env": False, "verify": False}
