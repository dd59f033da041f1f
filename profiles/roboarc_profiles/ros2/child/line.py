"""The socket to the host."""

import json
import socket
from contextlib import suppress
from typing import Any


class Line:
    def __init__(self) -> None:
        self._socket = socket.socket(fileno=0)
        self._lines = self._socket.makefile("rb")

    def receive(self) -> dict[str, Any] | None:
        """None once the host has closed its end, or died."""
        try:
            request: dict[str, Any] = json.loads(self._lines.readline())
        except (OSError, ValueError):
            return None
        return request

    def send(self, **message: Any) -> None:
        with suppress(OSError):  # The host is gone, and its goals are still to be cancelled.
            self._socket.sendall(json.dumps(message).encode() + b"\n")
