"""`roboarc behavior engine run` as a process of its own, on a state folder of its own."""

import json
import os
import subprocess
from contextlib import contextmanager

import httpx

from tests.helpers.support import ROBOARC, wait_until


class EngineProcess:
    def __init__(self, process, folder, env):
        self.process = process
        self.env = env
        """With this environment, other commands find the engine."""
        self._folder = folder
        wait_until(lambda: process.poll() is not None or (folder / "behavior/state.json").exists())
        assert process.poll() is None, self.stderr()
        self.url = json.loads((folder / "behavior/engine.json").read_text())["url"]

    def post(self, path, body=None):
        url = f"{self.url}/api/v1{path}"
        reply = httpx.post(url, json=body, timeout=60, trust_env=False, verify=False)
        assert reply.is_success, reply.text
        return reply.json()

    def state(self):
        return json.loads((self._folder / "behavior/state.json").read_text())

    def feed(self):
        """Return the complete lines that the engine has written to stdout so far."""
        return (self._folder / "stdout").read_bytes().split(b"\n")[:-1]

    def blocks(self, t):
        return [block for block in map(json.loads, self.feed()) if block["t"] == t]

    def stderr(self):
        return (self._folder / "stderr").read_text()

    def end(self, signal):
        self.process.send_signal(signal)
        return self.process.wait(60)


@contextmanager
def engine_process(folder, *flags, stdout=None, **variables):
    """Start the engine, and yield it once it runs.

    The test must use the `broker` or `no_broker` fixture, or the engine could reach a real broker.
    """
    assert "REACHY_MQTT_URL" in os.environ
    foreign = ("ROBOARC_URL", "ROBOARC_TOKEN", "REACHY_BASE_URL")
    env = {name: value for name, value in os.environ.items() if name not in foreign}
    env |= {"REACHY_STATE_DIR": str(folder), **variables}
    command = [ROBOARC, "behavior", "engine", "run", "--export", "-", *map(str, flags)]
    with (
        (folder / "stdout").open("wb") as feed,
        (folder / "stderr").open("wb") as errors,
        subprocess.Popen(command, env=env, stdout=stdout or feed, stderr=errors) as process,
    ):
        try:
            yield EngineProcess(process, folder, env)
        finally:
            process.kill()
