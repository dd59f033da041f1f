"""One session with an MQTT broker. This is the only module that knows events-cli.

Its client queues without bound against a frozen broker, blocks in `close()`, and backs off for up
to two minutes. So a client serves one session and is then left behind, and it is handed only a
few messages that the socket has yet to take.

It reads this environment variable:

- `REACHY_MQTT_URL`: The MQTT broker, as `mqtt://HOST:PORT` or `mqtt://USER:PASSWORD@HOST:PORT`. It
  switches the bus on for `serve` and `tui`. Without it, `engine run` uses `localhost`.
"""

import logging
import os
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

import trio

from roboarc.errors import RoboArcError

DEFAULT_PORT = 1883
KEEPALIVE_S = 5
"""Either side gives up a silent peer within twice this."""
SEND_TIMEOUT_S = 2.0
MOST_UNCONFIRMED = 32
"""After this many messages, wait for the socket. That takes a thread, which costs a tick's CPU."""
POLL_S = 0.05

# The bus names each fault once. Left alone, the client would repeat them on stderr.
_SILENT = logging.Logger(__name__, level=logging.CRITICAL)
_TLS_SCHEME = re.compile(r"mqtts|tcps|wss|https|ssl|tls", re.IGNORECASE)
_ADDRESS = re.compile(
    r"(?:(?P<scheme>[\w+]+)://)?+"
    r"(?:(?P<user>[^:]*)(?::(?P<password>.*))?@)?"
    r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<host>(?:[\w-]{1,63}+(?:\.|\b))++))"
    r"(?::(?P<port>[^@/]*))?/?"
)


@dataclass(frozen=True)
class Address:
    """Where a broker is, and how to log in. Its `str` has no password."""

    host: str
    port: int
    user: str | None = None
    password: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        """Read REACHY_MQTT_URL. Any plain scheme will do, and a bad port means the usual one."""
        text = os.environ.get("REACHY_MQTT_URL", "").strip() or "localhost"
        match = _ADDRESS.fullmatch(text)
        if not match:  # The text is not echoed, since it may hold a password.
            raise RoboArcError(
                "REACHY_MQTT_URL must look like mqtt://HOST:PORT or mqtt://USER:PASSWORD@HOST:PORT."
            )
        if _TLS_SCHEME.search(match["scheme"] or ""):
            raise RoboArcError(
                f"REACHY_MQTT_URL: {match['scheme']}:// asks for TLS, which events-cli cannot "
                "speak. Publish to a broker on this machine with mqtt://, and let it bridge by TLS."
            )
        port = match["port"] or ""
        is_valid = port.isdecimal() and len(port) < 6 and 0 < int(port) < 2**16
        return cls(
            host=match["ipv6"] or match["host"],
            port=int(port) if is_valid else DEFAULT_PORT,
            user=match["user"] and unquote(match["user"]),
            password=match["password"] and unquote(match["password"]),
        )

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


class Drop(Exception):
    """Something could not be published. `reason` is a word of the bus's fixed vocabulary."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


def import_client() -> Any:
    """Return the client module of events-cli. Raises `Drop` if it is not installed."""
    try:
        import events_cli.client
    except ImportError as error:
        raise Drop(
            "no-client", "the bus is off: it needs events-cli, which needs Python 3.12 or later"
        ) from error
    return events_cli.client


class Session:
    """One connection to a broker. Every failure is a `Drop`.

    It starts connecting at once, in the client's own thread.
    """

    def __init__(self, address: Address, client_id: str, will: Message) -> None:
        self._address = address
        self._will = will
        self._publishing = threading.Lock()
        self._unconfirmed = 0
        events_cli = import_client()
        try:
            self._client = events_cli.EventClient(
                address.host,
                address.port,
                username=address.user,
                password=address.password,
                client_id=client_id,
                keepalive=KEEPALIVE_S,
                will=events_cli.Will(will.topic, will.payload, retain=will.retain),
                logger=_SILENT,
            )
        except (AttributeError, TypeError) as error:
            raise Drop("client-incompatible", str(error)) from error
        except Exception as error:
            raise Drop("connect-failed", str(error)) from error

    async def established(self, timeout: float) -> None:
        """Wait until the broker has accepted the session."""
        with trio.move_on_after(timeout):
            while not self._client.is_connected:  # The client has no callback.
                if self._client.state == "disconnected":
                    raise Drop(
                        "connect-failed",
                        f"{self._address} refused the session. "
                        "Check the user name and password in REACHY_MQTT_URL",
                    )
                await trio.sleep(POLL_S)
        if not self._client.is_connected:
            raise Drop("broker-unreachable", f"no answer from {self._address}")

    async def send(self, messages: Sequence[Message]) -> None:
        """Publish, and wait if the socket may be behind. With no messages, only check."""
        if not self._client.is_connected:
            raise Drop("broker-unreachable", f"lost {self._address}")
        self._unconfirmed += len(messages)
        if self._unconfirmed <= MOST_UNCONFIRMED:
            self._publish(messages, 0)
        else:
            await trio.to_thread.run_sync(
                self._publish, messages, SEND_TIMEOUT_S, abandon_on_cancel=True
            )
            self._unconfirmed = 0

    async def close(self, timeout: float) -> bool:
        """Publish the Last Will and disconnect. Return False if that takes too long."""
        closer = self.abandon()
        await trio.to_thread.run_sync(closer.join, timeout)
        return not closer.is_alive()

    def abandon(self) -> threading.Thread:
        """Close in a thread, and return it. The keepalive ends it, whatever the broker does."""
        closer = threading.Thread(target=self._say_goodbye, name="mqtt-close", daemon=True)
        closer.start()
        return closer

    def _publish(self, messages: Sequence[Message], wait_s: float) -> None:
        with self._publishing:
            for count, (topic, payload, retain) in enumerate(messages, 1):
                wait = wait_s if count == len(messages) else 0
                result = self._client.publish(topic, payload, qos=0, retain=retain, wait=wait)
                if result.reason in ("unconfirmed", "no_conn", "conn_lost"):
                    raise Drop("broker-unreachable", f"{self._address} takes no more messages")
                if not result.ok:
                    raise Drop("publish-failed", result.reason)

    def _say_goodbye(self) -> None:
        # A clean disconnect cancels the Last Will, so the same message must be our last one.
        with self._publishing:
            self._client.publish(self._will.topic, self._will.payload, retain=self._will.retain)
            self._client.close()
