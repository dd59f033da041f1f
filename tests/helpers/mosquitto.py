"""A real Mosquitto on a free port, and a subscriber that records what it delivers.

The fixtures `broker` and `no_broker` both set REACHY_MQTT_URL.
"""

import getpass
import json
import signal
import socket
import subprocess
import threading
import uuid
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import pytest

from tests.helpers.support import free_port, require_program, wait_until


class Delivery(NamedTuple):
    topic: str
    payload: bytes
    retained: bool


class Broker:
    """A Mosquitto, as a context manager. A restart keeps the port, and loses retained messages."""

    def __init__(self, folder, *, login=None):
        """Prepare the broker. With `login`, a user name and a password, only that user gets in."""
        self._program = require_program("mosquitto")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config = folder / f"mosquitto-{self.port}.conf"
        access, self._login = "allow_anonymous true", []
        if login:
            passwords = self._config.with_suffix(".passwords")
            command = [require_program("mosquitto_passwd"), "-b", "-c", passwords, *login]
            subprocess.run(command, check=True)
            access = f"password_file {passwords}"
            self._login = ["-u", login[0], "-P", login[1]]
        access += f"\nuser {getpass.getuser()}"  # As root it would become another user.
        self._config.write_text(f"listener {self.port} 127.0.0.1\n{access}\nlog_dest none\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.kill()

    def start(self):
        self._process = subprocess.Popen([self._program, "-c", self._config])
        wait_until(self._is_listening)

    def _is_listening(self):
        assert self._process.poll() is None, "mosquitto exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self._process.kill()
        self._process.wait()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    @contextmanager
    def subscribe(self, topic="#"):
        """Yield a list that grows with each delivery. It starts with the retained messages."""
        deliveries = []
        subscribed = threading.Event()
        marker = f"subscribed/{uuid.uuid4()}"

        def record(lines):
            for line in lines:
                retained, name, payload = line.removesuffix(b"\n").split(b" ", 2)
                if name.decode() == marker:
                    subscribed.set()
                elif not name.startswith(b"subscribed/"):
                    deliveries.append(Delivery(name.decode(), payload, retained == b"1"))

        def has_subscribed():
            subprocess.run(self._tool("mosquitto_pub", "-t", marker, "-m", "."), check=True)
            return subscribed.wait(0.02)

        command = self._tool("mosquitto_sub", "-F", "%r %t %p", "-t", topic, "-t", marker)
        with ExitStack() as stack:
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            reader = threading.Thread(target=record, args=[process.stdout], daemon=True)
            reader.start()
            stack.callback(reader.join)
            stack.callback(process.kill)
            wait_until(has_subscribed)
            yield deliveries

    def retained(self, topic="#"):
        """Return the retained messages, decoded, by topic."""
        with self.subscribe(topic) as deliveries:
            return {each.topic: json.loads(each.payload) for each in deliveries if each.retained}

    def _tool(self, name, *arguments):
        address = ["-h", "127.0.0.1", "-p", str(self.port)]
        return [require_program(name), *address, *self._login, *arguments]


@pytest.fixture
def broker(tmp_path, monkeypatch):
    with Broker(tmp_path) as running:
        monkeypatch.setenv("REACHY_MQTT_URL", running.url)
        yield running


@pytest.fixture
def no_broker(monkeypatch):
    """Point REACHY_MQTT_URL at a port of ours on which nothing listens, and yield that URL."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"mqtt://127.0.0.1:{held.getsockname()[1]}"
        monkeypatch.setenv("REACHY_MQTT_URL", url)
        yield url
