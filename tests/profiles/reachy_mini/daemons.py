"""Pollen's daemon, and a mirror of what version 1.16.0 was seen to do in MuJoCo.

The tests that use the `daemon` fixture pass against both, which keeps the mirror honest.
"""

import math
import re
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

import httpx

from tests.helpers.json_server import JsonServer
from tests.helpers.support import free_port, wait_until
from tests.profiles.reachy_mini.server_socket import ServerSocket

HEAD = ("x", "y", "z", "roll", "pitch", "yaw")
ASLEEP = [-0.0197, 0.0006, -0.0433, -0.028, 0.505, 0.026, -3.05, 3.05, 0.0]
LAG_S = 0.1
PLAIN_HTTP = {"timeout": 60, "trust_env": False, "verify": False}  # Certificates are slow to load.
MAX_TWIST = math.radians(65)


def _is_within_reach(head):
    """Return roughly whether the neck can take a pose. The daemon says ok either way."""
    return head["z"] < 0.018 or abs(head["pitch"]) < math.radians(8)


class _Controls:
    """What another client of the daemon can see and do."""

    def post(self, path, body=None):
        return httpx.post(self.url + path, json=body, **PLAIN_HTTP).json()

    def get(self, path):
        return httpx.get(self.url + path, **PLAIN_HTTP).json()

    def axes(self):
        """Return the axes in metres and radians, by routes that the profile does not use."""
        head = self.get("/api/state/present_head_pose")
        antennas = self.get("/api/state/present_antenna_joint_positions")
        return [*(head[key] for key in HEAD), *antennas, self.get("/api/state/present_body_yaw")]

    def play_move(self, duration, **head):
        self.post(
            "/api/move/goto", {"head_pose": dict.fromkeys(HEAD, 0) | head, "duration": duration}
        )

    def wait_for_moves(self):
        wait_until(lambda: not self.get("/api/move/running"))

    def fall_asleep(self):
        self.post("/api/move/play/goto_sleep")
        wait_until(lambda: self.axes()[2] < -0.04)
        self.wait_for_moves()


class Mirror(JsonServer, _Controls):
    """A stand-in for the daemon. It also records targets, and can hear, be pushed or be off."""

    def __init__(self, websockets=True):
        super().__init__()
        self.websockets = websockets
        self.target_delay_s = 0  # How long it takes to apply each target.
        self.state_delay_s = 0  # How old a state is when it arrives.
        self.wobble = 0  # How far an antenna shakes, either way, while it is near 0.
        self.trusted_hosts = r"localhost|[\d.]+|.*\.local"
        self.targets = []
        self.sound = None
        self.control_mode = "enabled"
        self.jammed = False
        self.push = [0.0] * 9
        self.failing = {}
        self._lock = threading.Lock()
        self._position = [0.0] * 9
        self._target = [0.0] * 9
        self._glide = None  # Of the move that it plays: since when, from where, and to where.
        self._moved_at = self._busy_until = time.monotonic()

    def answer(self, request, body):
        url = urlsplit(request.path)
        if not re.fullmatch(self.trusted_hosts, request.headers["Host"].rpartition(":")[0]):
            return 400, {"detail": "Untrusted Host header"}
        if url.path in self.failing:
            return self.failing[url.path]
        if "/ws/" in url.path:
            if not self.websockets:
                return 403, b""
            if url.path == "/api/move/ws/set_target":
                self._take_targets(request)
            else:
                self._push_states(request, dict(parse_qsl(url.query)))
            raise ConnectionAbortedError
        if url.path == "/api/move/set_target":
            return 200, self._apply(body)
        with self._lock:
            self._advance()
            if url.path == "/api/move/stop":
                return self._stop_move(body)
            reply = self._play(body) if request.command == "POST" else self._view(url.path)
        time.sleep(self.state_delay_s if url.path == "/api/state/full" else 0)
        return 200, reply

    def target_yaw(self):
        return self._target[5]

    def true_yaw(self):
        with self._lock:
            self._advance()
            return self._position[5]

    def _take_targets(self, request):
        """Take targets from a WebSocket. Answer only an error, and not an ignored target."""
        for target in (client := ServerSocket(request, self.awake)):
            self.awake.wait()
            if failure := self.failing.get("/api/move/set_target"):
                detail = failure[1]["detail"]
            if not isinstance(target, dict):
                detail = f"Input should be an object [type=model_type, input_value={target!r}]"
            elif not failure:
                self._apply(target)
                continue
            client.send({"status": "error", "detail": detail})

    def _push_states(self, request, query):
        """Stream states on a WebSocket, and skip one that cannot be read whole."""
        client = ServerSocket(request, self.awake, lambda: self.state_delay_s)
        with_doa = query.get("with_doa") == "true"
        while client.is_open:
            self.awake.wait()
            if not (with_doa and "/api/state/doa" in self.failing):
                with self._lock:
                    self._advance()
                    state = self._view("/api/state/full")
                    client.send(state | {"doa": self.sound if with_doa else None})
            time.sleep(1 / float(query["frequency"]))

    def _apply(self, target):
        time.sleep(self.target_delay_s if target else 0)
        with self._lock:
            self._advance()
            return self._set_target(target)

    def _view(self, path):
        *head, right, left, body_yaw = map(sum, zip(self._position, self.push, strict=True))
        shake = self.wobble * math.sin(self._moved_at * 50)
        right, left = (at + shake * (abs(at) < math.radians(5)) for at in (right, left))
        head = dict(zip(HEAD, head, strict=True))
        return {
            "/api/state/present_head_pose": head,
            "/api/state/present_antenna_joint_positions": [right, left],
            "/api/state/present_body_yaw": body_yaw,
            "/api/state/doa": self.sound,
            "/api/move/running": [{"uuid": "1"}] if self._moved_at < self._busy_until else [],
            "/api/state/full": {
                "control_mode": self.control_mode,
                "head_pose": head,
                "body_yaw": body_yaw,
                "antennas_position": [right, left],
                "doa": None,
            },
        }[path]

    def _set_target(self, body):
        if self._moved_at < self._busy_until:
            return {"status": "ignored", "reason": "move_running"}
        self.targets += [body] if body else []
        if (head := body.get("target_head_pose")) and _is_within_reach(head):
            self._target[:6] = [head[key] for key in HEAD]
        self._target[6:8] = body.get("target_antennas", self._target[6:8])
        self._target[8] = body.get("target_body_yaw", self._target[8])
        return {"status": "ok"}

    def _stop_move(self, move):
        if move != {"uuid": "1"} or self._moved_at >= self._busy_until:
            return 500, b"Internal Server Error"
        self._glide, self._busy_until = None, self._moved_at
        return 200, {"message": "Stopped move with UUID: 1"}

    def _play(self, move):
        if move is None:
            self._position, self._target = list(ASLEEP), list(ASLEEP)
        else:
            goal = [move["head_pose"][key] for key in HEAD]
            self._glide = self._moved_at, self._position[:6], goal
            self._busy_until = self._moved_at + move["duration"]
        return {"uuid": "1"}

    def _advance(self):
        now = time.monotonic()
        share = 1 - math.exp((self._moved_at - now) / LAG_S)
        self._moved_at = now
        if self._glide:
            since, start, goal = self._glide
            done = min((now - since) / (self._busy_until - since), 1)
            self._target[:6] = [a + (b - a) * done for a, b in zip(start, goal, strict=True)]
            self._glide = self._glide if done < 1 else None
        if self.control_mode == "enabled" and not self.jammed:
            # The head's yaw is in the world's frame, and the body turns to stay near it.
            yaw = self._target[5]
            body_yaw = min(max(self._target[8], yaw - MAX_TWIST), yaw + MAX_TWIST)
            pairs = zip(self._position, [*self._target[:8], body_yaw], strict=True)
            self._position = [at + (to - at) * share for at, to in pairs]


class Pollen(_Controls):
    def __init__(self, program):
        # It announces itself by mDNS, and real clients on the network would find it.
        interfaces = [name for _, name in socket.if_nameindex()]
        assert interfaces == ["lo"], "run this in a network namespace: make test-reachy-mini"
        self._program = program
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.kill()

    def start(self):
        options = "--sim --headless --no-media --no-preload-datasets --dataset-update-interval 0"
        address = f"--fastapi-host 127.0.0.1 --fastapi-port {self._port}"
        self._process = subprocess.Popen([self._program, *options.split(), *address.split()])
        wait_until(self._is_running)
        self.wait_for_moves()

    def _is_running(self):
        with suppress(httpx.TransportError):
            return self.get("/api/daemon/status")["state"] == "running"

    def kill(self):
        self._process.kill()
        self._process.wait()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)
