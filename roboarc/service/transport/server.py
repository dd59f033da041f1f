"""The server: it binds the port, gives each connection to Hypercorn, and exits in bounded time.

It reads this environment variable:

- `ROBOARC_OPERATOR_TOKEN`: A host's second secret, for the people beside the robot, which allows
  less. The host takes it only together with a different `ROBOARC_TOKEN`.
"""

import errno
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.events import RawData
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext

from roboarc.errors import RoboArcError
from roboarc.event_log import EventLog
from roboarc.host import Host
from roboarc.service.access import Access
from roboarc.service.app import create_app, refuse_read
from roboarc.service.library import WorkflowFolder
from roboarc.service.metrics import Metrics
from roboarc.service.routes.routing import Route
from roboarc.service.routes.websockets import WRITE_BYTES, Readers
from roboarc.service.transport.connections import ARRIVED_AT, Acceptor, Connections, TimedStream
from roboarc.service.transport.pacing import RateLimiter, is_command
from roboarc.support.network import is_loopback, token_from_environment

DRAIN_S = 2.0
IDLE_CONNECTION_S = 15.0  # Longer than clients keep one (5 s), so that they hang up first.
DEAD_PEER_MS = 60_000


@dataclass(frozen=True)
class Listener:
    """A bound port, and who may use it."""

    socket: socket.socket
    access: Access
    url: str
    tls: ssl.SSLContext | None


def listen(
    host: str, port: int, allowed_origins: Iterable[str] = (), tls: ssl.SSLContext | None = None
) -> Listener:
    """Bind the port, and read the tokens from the environment.

    Call this before opening the robot, so that a second host fails before it touches the robot.
    """
    operator_token = token_from_environment("ROBOARC_OPERATOR_TOKEN")
    access = Access(token_from_environment(), operator_token, allowed_origins)
    if not is_loopback(host) and not access.has_token:
        raise RoboArcError(
            f"{host!r} is not a loopback address, and this port moves a robot. Set ROBOARC_TOKEN "
            "to a secret that clients must send, such as the output of `openssl rand -hex 32`."
        )
    family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        bound = socket.create_server(address, family=family, backlog=socket.SOMAXCONN)
    except (socket.gaierror, UnicodeError):
        raise RoboArcError(f"cannot listen on {host!r}: it is not a known address") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise RoboArcError(
                f"port {port} on {host} is in use. Choose another with --port (0 picks a free one)."
            ) from None
        cause = os.strerror(error.errno or 0)
        raise RoboArcError(f"cannot listen on {name}:{port}: {cause}") from None
    scheme = "https" if tls else "http"
    return Listener(bound, access, f"{scheme}://{name}:{bound.getsockname()[1]}", tls)


def tls_context(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    """Load the certificate and key for HTTPS and WSS. Return None if neither is given."""
    if certificate is None and key is None:
        return None
    if certificate is None or key is None:
        raise RoboArcError("--tls-cert and --tls-key go together: give both")
    config = Config.from_mapping(
        certfile=str(certificate),
        keyfile=str(key),
        keyfile_password="",  # Or OpenSSL would ask for one, on a terminal that nobody watches.
        alpn_protocols=["http/1.1"],  # The limits on connections, and the readers, know no HTTP/2.
    )
    try:
        for path in (certificate, key):
            path.open().close()  # OpenSSL does not say which file it could not read.
        return config.create_ssl_context()
    except ssl.SSLError as error:
        if error.reason == "KEY_VALUES_MISMATCH":
            raise RoboArcError(f"{key} is not the key of the certificate {certificate}") from None
        raise RoboArcError(
            f"cannot use {certificate} and {key}: --tls-cert takes a certificate and --tls-key its"
            " private key, both in PEM, and the key without a passphrase"
        ) from None
    except OSError as error:
        raise RoboArcError(f"cannot read {error.filename}: {error.strerror}") from None


@asynccontextmanager
async def open_service(
    listener: Listener,
    host: Host,
    extra_routes: Sequence[Route] = (),
    library: WorkflowFolder | None = None,
) -> AsyncIterator[None]:
    """Serve until the block ends, then give readers DRAIN_S to take the final events."""
    readers, metrics = Readers(host.log), Metrics(host)
    app = create_app(host, listener.access, readers, metrics.route(), extra_routes, library)
    connections = Connections()
    worker = _Worker(app, connections, host.log, listener)
    async with trio.open_nursery() as serving:
        async with trio.open_nursery() as nursery:
            await nursery.start(metrics.keep_count)
            nursery.start_soon(Acceptor(listener.socket, connections, worker.serve, serving).run)
            yield
            nursery.cancel_scope.cancel()
        serving.cancel_scope.relative_deadline = DRAIN_S
        readers.finish()
        if library:
            library.closing.fire("the host is closing")
        await worker.close_idle_connections()


class _Worker:
    """Serves each connection with Hypercorn's Trio worker.

    Hypercorn's own `serve()` is not used. There, one client that has stopped reading blocks the
    shutdown for ever (sends are shielded from cancellation), and an exception on one connection
    ends the server.
    """

    def __init__(
        self, app: Any, connections: Connections, log: EventLog, listener: Listener
    ) -> None:
        self._app = app
        self._tls = listener.tls
        self._access = listener.access
        self._rate_limiter = RateLimiter(connections, has_tls=self._tls is not None)
        self._connections = connections
        self._log = log
        self._context = WorkerContext(max_requests=None)
        self._config = Config.from_mapping(
            errorlog=_logger_of_notices(log),
            include_server_header=False,
            keep_alive_timeout=IDLE_CONNECTION_S,
            websocket_max_message_size=4096,  # Clients have nothing to say on a WebSocket.
        )

    async def serve(self, stream: TimedStream, connection: trio.CancelScope) -> None:
        """Serve one connection until the client hangs up or the scope `connection` is cancelled."""
        app = ASGIWrapper(partial(self._answer, stream, connection))
        state = {WRITE_BYTES: lambda data: server.protocol_send(RawData(data))}
        client_stream: Any = stream
        if self._tls:
            client_stream = trio.SSLStream(
                stream, self._tls, server_side=True, https_compatible=True
            )
        server: TCPServer = _Server(app, self._config, self._context, state, client_stream)
        try:
            with connection:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(_close_when_cancelled, stream)
                    _give_up_on_dead_peer(stream.socket)
                    await server.run()
                    nursery.cancel_scope.cancel()
        except* OSError:
            pass  # The client hung up.
        except* Exception as errors:
            self._log.notify(f"dropped a connection after {type(errors.exceptions[0]).__name__}")
        finally:
            self._connections.forget(connection)
            # These are in cycles, and collecting many of those delays a stop.
            vars(server).clear()
            if self._tls:
                vars(client_stream).clear()

    async def close_idle_connections(self) -> None:
        await self._context.terminated.set()

    async def _answer(
        self, stream: TimedStream, connection: trio.CancelScope, scope: Any, receive: Any, send: Any
    ) -> None:
        """Pass one request through the rate limiter to the app, as an ASGI application.

        Also tell `Connections` when the request is whole, and when its reply has been sent.
        """
        is_first = stream.is_new
        scope["state"] = {**scope["state"], ARRIVED_AT: stream.take_request()}

        async def receive_request() -> Any:
            message = await receive()
            if message["type"] == "http.request" and not message["more_body"]:
                self._connections.owe_reply(connection)
            return message

        async def send_reply(message: Any) -> None:
            if message["type"] == "http.response.start" and is_command(scope):
                await self._rate_limiter.hold_reply(scope)
            if message["type"] == "http.response.body" and not message["more_body"]:
                self._connections.expect_request(connection)
            # Hypercorn announces a disconnect from within a reply's last send, and Quart-Trio then
            # cancels that send. Cut off there, the connection would never serve another request.
            await trio.lowlevel.checkpoint_if_cancelled()
            with trio.CancelScope(shield=True):
                await send(message)

        async def send_on_websocket(message: Any) -> None:
            if message["type"] == "websocket.accept":
                self._connections.forget(connection)
            await send(message)

        if not is_command(scope):
            self._connections.owe_reply(connection)
            if not await self._rate_limiter.admit_read(scope, is_first_on_connection=is_first):
                await refuse_read(self._access, scope, send_reply)
                return
        is_http = scope["type"] == "http"
        await self._app(scope, receive_request, send_reply if is_http else send_on_websocket)


class _Server(TCPServer):
    """Hypercorn's server of one connection, changed to end as soon as the client hangs up.

    The original waits until the idle time has run out.
    """

    _has_hung_up = False

    async def _read_data(self) -> None:
        await super()._read_data()
        self._has_hung_up = True
        await self.idle_task.stop()

    async def _idle_timeout(self) -> None:
        if not self._has_hung_up:
            await super()._idle_timeout()


async def _close_when_cancelled(stream: TimedStream) -> None:
    """Close the stream once cancelled, which also ends a send that is shielded and stuck."""
    async with stream:
        await trio.sleep_forever()


def _give_up_on_dead_peer(peer: trio.socket.SocketType) -> None:
    """Have the kernel close the connection if the peer is unreachable for DEAD_PEER_MS.

    A laptop that left the network never hangs up, and would count as a reader for ever.
    """
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux only.
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, DEAD_PEER_MS // 1000)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, DEAD_PEER_MS)


def _logger_of_notices(log: EventLog) -> logging.Logger:
    """Return a logger that turns Hypercorn's warnings into notices in the log.

    Hypercorn would write them to stderr on the Trio thread, where a full pipe delays a stop.
    """

    class Notices(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            cause = f": {type(record.exc_info[1]).__name__}" if record.exc_info else ""
            log.notify(f"service: {record.getMessage()}{cause}")

    logger = logging.Logger("roboarc.service", logging.WARNING)
    logger.addHandler(Notices())
    return logger
