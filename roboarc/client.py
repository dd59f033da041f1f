"""A typed Trio client for a running host."""

import os
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec
import trio
import trio_websocket

from roboarc.contracts.api import (
    API_ROOT,
    DEFAULT_HOST,
    DEFAULT_PORT,
    HEARTBEAT_S,
    INPUT_PREFIX,
    Cleared,
    Health,
    Latch,
    LogFrame,
    Problem,
    Released,
    RunPage,
    RunReply,
    RunSnapshot,
    RunStarted,
)
from roboarc.contracts.base import encode
from roboarc.contracts.events import Event
from roboarc.contracts.manifest import Manifest, ProfileInfo
from roboarc.contracts.reports import CompatibilityReport, ValidationReport
from roboarc.contracts.resources import ResourceBoard
from roboarc.contracts.workflow import Workflow
from roboarc.errors import InvalidWorkflow, RoboArcError

T = TypeVar("T")

DEFAULT_URL = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"
REPLY_TIMEOUT_S = 10.0
SILENCE_S = 3 * HEARTBEAT_S
FIRST_RETRY_S = 0.01
LONGEST_RETRY_S = 0.32
MAX_FRAME_BYTES = 64 * 2**20
PAST_THE_END = 2**53


class Unreachable(RoboArcError):
    """The host gave no answer, so it may or may not have acted on the request."""


class Refused(RoboArcError):
    """The host answered with an error; `status` is the HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class LinkLost:
    """The host is gone or frozen. The next frame means that the link is back."""

    reason: str


@dataclass(frozen=True)
class HostRestarted:
    """Another process answers now. What follows is its log; the old one's runs are gone."""


LogUpdate = LogFrame | LinkLost | HostRestarted


def token_from_environment() -> str | None:
    """The bearer token that the host demands and the client sends, if there is one."""
    token = os.environ.get("ROBOARC_TOKEN", "").strip()
    if token and not re.fullmatch(r"[!-~]+", token):
        raise RoboArcError(
            "ROBOARC_TOKEN must be printable ASCII without spaces. "
            "Make one with `openssl rand -hex 32`."
        )
    return token or None


class Client:
    """Use as `async with Client(url) as client:`. Nothing connects before the first call.

    `url` defaults to ROBOARC_URL, then to the default address; `token` to ROBOARC_TOKEN.
    The host's log records `name` as who started, cancelled or stopped something.
    """

    def __init__(
        self, url: str | None = None, *, token: str | None = None, name: str = "python"
    ) -> None:
        self.url = _host_url(url or os.environ.get("ROBOARC_URL") or DEFAULT_URL)
        self._headers = {"User-Agent": name}
        if token := token or token_from_environment():
            self._headers["Authorization"] = f"Bearer {token}"
        self._tls = ssl.create_default_context() if self.url.startswith("https:") else None
        self._http = httpx.AsyncClient(
            base_url=self.url + API_ROOT,
            headers=self._headers,
            timeout=REPLY_TIMEOUT_S,
            verify=self._tls or False,
            trust_env=False,  # A web proxy from the environment must not see a robot's token.
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        with trio.CancelScope(shield=True):
            await self._http.aclose()

    async def health(self) -> Health:
        return await self.request("GET", "/health", Health)

    async def profile(self) -> ProfileInfo:
        return await self.request("GET", "/profile", ProfileInfo)

    async def capabilities(self) -> list[Manifest]:
        return await self.request("GET", "/capabilities", list[Manifest])

    async def validate(
        self, workflow: Workflow, inputs: Mapping[str, Any] | None = None
    ) -> ValidationReport:
        query = _input_query(inputs)
        return await self.request("POST", "/workflows/validate", ValidationReport, workflow, query)

    async def compatibility(self, workflow: Workflow) -> CompatibilityReport:
        return await self.request("POST", "/workflows/compatibility", CompatibilityReport, workflow)

    async def start(
        self,
        workflow: Workflow,
        inputs: Mapping[str, Any] | None = None,
        *,
        lease_ms: int | None = None,
    ) -> RunStarted:
        """Start a run. Each input is a value, or its text as `--set` takes it."""
        query = {**_input_query(inputs), "lease_ms": lease_ms}
        return await self.request("POST", "/runs", RunStarted, workflow, query)

    async def run(self, run_id: str) -> RunSnapshot:
        return await self.request("GET", _run_path(run_id), RunSnapshot)

    async def runs(self, *, limit: int | None = None, before: int | None = None) -> RunPage:
        return await self.request("GET", "/runs", RunPage, query={"limit": limit, "before": before})

    async def events(self, run_id: str, after_seq: int = 0) -> list[Event]:
        path = f"{_run_path(run_id)}/events"
        return await self.request("GET", path, list[Event], query={"after_seq": after_seq})

    async def trace(self, run_id: str) -> bytes:
        """The run's JSONL trace so far."""
        return await self._exchange("GET", f"{_run_path(run_id)}/trace")

    async def cancel(self, run_id: str) -> RunReply:
        return await self.request("POST", f"{_run_path(run_id)}/cancel", RunReply)

    async def renew(self, run_id: str) -> RunReply:
        return await self.request("POST", f"{_run_path(run_id)}/renew", RunReply)

    async def clear_finished_runs(self) -> Cleared:
        return await self.request("DELETE", "/runs", Cleared)

    async def resources(self) -> ResourceBoard:
        return await self.request("GET", "/resources", ResourceBoard)

    async def release(self, resource: str) -> Released:
        return await self.request("POST", f"/resources/{quote(resource, '')}/release", Released)

    async def stop(self) -> Latch:
        return await self.request("POST", "/stop", Latch)

    async def resume(self) -> Latch:
        return await self.request("POST", "/resume", Latch)

    async def request(
        self,
        method: str,
        path: str,
        reply: type[T],
        body: object = None,
        query: Mapping[str, str | int | None] | None = None,
    ) -> T:
        """Call any route under /api/v1. Raises Unreachable, Refused or InvalidWorkflow."""
        content = await self._exchange(method, path, body, query)
        try:
            return msgspec.json.decode(content, type=reply)
        except msgspec.DecodeError as error:
            raise RoboArcError(f"{self.url} does not answer as a RoboArc host: {error}") from None

    def follow_log(
        self, after: int | None = 0
    ) -> AbstractAsyncContextManager[trio.abc.ReceiveChannel[LogUpdate]]:
        """Read the log after a position (None: from now on), reconnecting for as long as it takes.

            async with client.follow_log() as updates:
                async for update in updates: ...

        Each entry arrives once and in order. A frame comes at least twice a second, or else
        one LinkLost within 1.5 s. Raises Refused if the host does not accept our token.
        """
        return trio.as_safe_channel(self._log_updates)(after)

    async def _log_updates(self, after: int | None) -> AsyncGenerator[LogUpdate, None]:
        position = PAST_THE_END if after is None else after
        log_id = None
        delay = 0.0  # Until the link is lost.
        failure: BaseException
        while True:
            try:
                async with self._open_websocket(f"/events?after={position}") as socket:
                    frame = await _next_frame(socket)
                    while log_id in (None, frame.log_id):
                        log_id, position, delay = frame.log_id, frame.position, 0.0
                        yield frame
                        frame = await _next_frame(socket)
            except* _LINK_ERRORS as errors:
                failure = errors.exceptions[0]
            else:
                log_id, position = None, PAST_THE_END if after is None else 0
                yield HostRestarted()
                continue
            if isinstance(failure, trio_websocket.ConnectionRejected):
                status = failure.status_code
                failure = self._refusal(status, failure.body or b"")
                if status != 429 and status < 500:  # Trying again would not help.
                    raise failure
            if not delay:
                yield LinkLost(_link_failure(failure))
            delay = min(2 * delay or FIRST_RETRY_S, LONGEST_RETRY_S)
            await trio.sleep(delay)

    @asynccontextmanager
    async def _open_websocket(self, path: str) -> AsyncIterator[trio_websocket.WebSocketConnection]:
        """Unlike `open_websocket_url`, this hangs up without waiting for a frozen host's answer."""
        url = httpx.URL(self.url + API_ROOT + path)
        headers = [(key.encode(), value.encode()) for key, value in self._headers.items()]
        with trio.fail_after(REPLY_TIMEOUT_S):
            tcp = await trio.open_tcp_stream(url.host, url.port or (443 if self._tls else 80))
        async with tcp, trio.open_nursery() as nursery:
            with trio.fail_after(REPLY_TIMEOUT_S):
                socket = await trio_websocket.wrap_client_stream(
                    nursery,
                    trio.SSLStream(tcp, self._tls, server_hostname=url.host) if self._tls else tcp,
                    url.netloc.decode(),
                    url.raw_path.decode(),
                    extra_headers=headers,
                    max_message_size=MAX_FRAME_BYTES,
                    receive_buffer_size=2**16,
                )
            yield socket
            nursery.cancel_scope.cancel()

    async def _exchange(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str | int | None] | None = None,
    ) -> bytes:
        try:
            response = await self._http.request(
                method,
                path,
                content=None if body is None else encode(body),
                headers=None if body is None else {"Content-Type": "application/json"},
                params={key: value for key, value in (query or {}).items() if value is not None},
            )
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unreachable(
                f"cannot reach a host at {self.url} ({_root_cause(error)}). "
                "Is `roboarc serve` running there?"
            ) from None
        except httpx.RequestError as error:
            raise Unreachable(
                f"{self.url} did not answer ({_root_cause(error)}), "
                "so it may or may not have acted on the request"
            ) from None
        if not response.is_success:
            raise self._refusal(response.status_code, response.content)
        return response.content

    def _refusal(self, status: int, body: bytes) -> RoboArcError:
        try:
            detail = msgspec.json.decode(body, type=Problem).detail
        except msgspec.DecodeError:
            return Refused(status, f"{self.url} does not answer as a RoboArc host: HTTP {status}")
        if isinstance(detail, ValidationReport):
            return InvalidWorkflow(detail)
        if isinstance(detail, list):
            return Refused(status, "; ".join(problem.msg for problem in detail))
        return Refused(status, detail)


_LINK_ERRORS = (
    OSError,
    trio.TooSlowError,
    trio_websocket.ConnectionClosed,
    trio_websocket.HandshakeError,
)
_decode_frame = msgspec.json.Decoder(LogFrame).decode


async def _next_frame(socket: trio_websocket.WebSocketConnection) -> LogFrame:
    with trio.fail_after(SILENCE_S):
        return _decode_frame(await socket.get_message())


def _link_failure(error: BaseException) -> str:
    if isinstance(error, trio_websocket.ConnectionClosed):
        return "the host closed the connection"
    if isinstance(error, trio.TooSlowError):
        return "the host does not answer"
    return f"cannot connect ({_root_cause(error)})"


def _root_cause(error: BaseException) -> str:
    if isinstance(error, httpx.TimeoutException):
        return "timed out"
    while cause := error.__cause__ or error.__context__:
        error = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else cause
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return getattr(error, "strerror", None) or str(error) or "connection lost"


def _host_url(text: str) -> str:
    """Accept an address as people type it: `robot:8000`, or with a trailing slash or /api/v1."""
    url = text.strip() if "://" in text else f"http://{text.strip()}"
    try:
        parts = httpx.URL(url)
    except httpx.InvalidURL:
        parts = httpx.URL()
    if parts.userinfo or parts.query:  # Not echoed: either may hold a secret.
        raise RoboArcError("a host's URL takes no password or query. Set ROBOARC_TOKEN instead.")
    if parts.scheme not in ("http", "https") or not parts.host or (parts.port or 0) > 65535:
        raise RoboArcError(f"{text!r} is not a host's URL. It should look like {DEFAULT_URL}")
    return str(parts).rstrip("/").removesuffix(API_ROOT)


def _run_path(run_id: str) -> str:
    return f"/runs/{quote(run_id, '')}"


def _input_query(inputs: Mapping[str, Any] | None) -> dict[str, str]:
    return {
        INPUT_PREFIX + name: value if isinstance(value, str) else encode(value).decode()
        for name, value in (inputs or {}).items()
    }
