"""How a client reaches a host: its address, the ways a call fails, and asking again.

It reads these environment variables:

- `ROBOARC_URL`: The host that a client talks to, unless it is given another. Without it, that is
  `http://127.0.0.1:8000`.
- `SSL_CERT_FILE`: A file of the certificate authorities that clients and HTTP steps trust, in place
  of the system's.
- `SSL_CERT_DIR`: A folder of certificate authorities that clients trust.
"""

import os
import ssl
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

import anyio
import httpx
import msgspec
import trio

from roboarc.contracts import tolerant
from roboarc.contracts.api import (
    API_ROOT,
    DEFAULT_HOST,
    DEFAULT_PORT,
    KeyMemory,
    Problem,
    RunStarted,
)
from roboarc.contracts.reports import ValidationReport
from roboarc.contracts.text import quote
from roboarc.errors import InvalidWorkflow, RoboArcError
from roboarc.support.network import token_from_environment

DEFAULT_URL = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"

BUSY_PATIENCE_S = 30.0

START_PATIENCE_S = 10.0  # Long enough for a host to be restarted.
START_RETRY_S = 0.25

_tls_in_use: WeakValueDictionary[object, ssl.SSLContext] = WeakValueDictionary()


class Address:
    """A host's URL, its TLS context, and the headers that carry our name and token."""

    def __init__(self, url: str | None, token: str | None, name: str) -> None:
        self.url = host_url(url or os.environ.get("ROBOARC_URL", "").strip() or DEFAULT_URL)
        self.tls = _shared_tls() if self.url.startswith("https:") else None
        self.headers = {"User-Agent": name}
        if token := token or token_from_environment():
            self.headers["Authorization"] = f"Bearer {token}"


def _shared_tls() -> ssl.SSLContext:
    """Return the TLS context that other clients use, or a new one, which takes tens of ms."""
    trusted = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if (tls := _tls_in_use.get(trusted)) is None:
        tls = _tls_in_use[trusted] = ssl.create_default_context()
    return tls


def host_url(text: str) -> str:
    """Return the full URL for an address as people type it, such as `robot:8000`.

    A trailing slash or /api/v1 is dropped.
    """
    text = text.strip()
    if "@" in text or "?" in text:  # Not echoed: either may hold a secret.
        raise RoboArcError("a host's URL takes no password or query. Set ROBOARC_TOKEN instead.")
    try:
        url = httpx.URL(text if "://" in text else f"http://{text}")
        well_formed = (
            url.scheme in ("http", "https")
            and url.host.encode("idna")
            and not url.host.isdigit()  # A port alone, which would be taken for an IP address.
            and "%" not in url.host
            and 0 < (80 if url.port is None else url.port) < 2**16
            and not url.fragment
        )
    except (httpx.InvalidURL, UnicodeError):
        well_formed = False
    if not well_formed:
        raise RoboArcError(f"{quote(text)} is not a host's URL. It should look like {DEFAULT_URL}")
    return str(url).rstrip("/").removesuffix(API_ROOT)


class Unreachable(RoboArcError):
    """The host gave no answer, so it may or may not have acted on the request."""


class NoReply(Unreachable):
    """The request was sent, and no reply came. Any other `Unreachable` had no connection."""


class Refused(RoboArcError):
    """The host answered with an error; `status` is the HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def refusal(url: str, status: int, body: bytes) -> RoboArcError:
    """Return the exception for an error reply."""
    try:
        detail = tolerant.decode(body, Problem).detail
    except msgspec.DecodeError:
        if status >= 500:  # From a proxy, which cannot say whether the host got the request.
            return NoReply(f"the host behind {url} did not answer (HTTP {status})")
        return Refused(status, f"{url} does not answer as a RoboArc host: HTTP {status}")
    if isinstance(detail, ValidationReport):
        return InvalidWorkflow(detail)
    if isinstance(detail, list):
        return Refused(status, "; ".join(problem.msg for problem in detail))
    return Refused(status, detail)


def is_busy(error: Exception) -> bool:
    """Return whether the host turned a request away unread, so that a later one may work."""
    return isinstance(error, Refused) and error.status == 429


def root_cause(error: BaseException) -> str:
    """Return a few words on the innermost cause of a network error."""
    if isinstance(error, httpx.TimeoutException):
        return "timed out"
    while cause := error.__cause__ or error.__context__:
        error = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else cause
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return getattr(error, "strerror", None) or str(error) or "connection lost"


class RetryingClient(httpx.AsyncClient):
    """An HTTP client that waits and repeats a GET which got a 429 with a Retry-After.

    If it would wait more than `BUSY_PATIENCE_S` in all, it returns the 429. It works on asyncio
    too, for the fleet's worker.
    """

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        patience = BUSY_PATIENCE_S
        while True:
            response = await super().send(request, **options)
            wait = response.headers.get("Retry-After", "")
            is_busy = response.status_code == 429 and request.method == "GET" and wait.isdecimal()
            if not is_busy or float(wait) > patience:
                return response
            patience -= max(float(wait), 1)
            await anyio.sleep(float(wait))


def checked_key(key: str | None) -> str:
    """Return the idempotency key if it is valid, or a new one for None."""
    if key is None:
        return str(uuid.uuid4())
    if not (key and key.isascii() and key.isprintable() and key == key.strip()):
        raise RoboArcError(f"an idempotency key is printable ASCII text, and {key!r} is not")
    return key


async def start_once(
    post: Callable[[], Awaitable[RunStarted]], memory: Callable[[], Awaitable[KeyMemory]]
) -> RunStarted:
    """Post a start, and repeat it if its reply is lost and the host would recognize it.

    `post` must send the same idempotency key each time. `memory` asks the host how far back it
    knows the keys. Raises `NoReply` if the outcome stays unknown.
    """
    first_sent = trio.current_time()
    try:
        return await post()
    except NoReply as error:
        lost = error
    with trio.move_on_after(START_PATIENCE_S):
        while True:
            with suppress(Unreachable):
                # A host that restarted with no store has forgotten the key, and would run it twice.
                if await _seconds_remembered(memory) < trio.current_time() - first_sent:
                    break
                try:
                    return await post()
                except Refused as refusal:
                    if refusal.status != 503:  # 503: its store could not look the key up just now.
                        raise
            await trio.sleep(START_RETRY_S)
    raise lost


async def _seconds_remembered(memory: Callable[[], Awaitable[KeyMemory]]) -> float:
    """Return how far back the host knows the keys, or 0 if it refuses to say.

    That refusal must not reach the caller, who would take it for a refusal of the start.
    """
    try:
        return (await memory()).seconds
    except Refused:
        return 0
