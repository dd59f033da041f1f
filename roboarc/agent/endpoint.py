"""Chat completions from an OpenAI-compatible endpoint. The key never leaves this module.

It reads these environment variables:

- `REACHY_OPENAI_URL_BASE`: The address of the OpenAI-compatible server that the agent asks.
- `REACHY_OPENAI_MODEL_ID`: The model that the agent asks for, if the server needs one.
- `REACHY_OPENAI_API_KEY`: The agent's key, if the server needs one.
- `REACHY_LLM_BASE_URL`: It is used if `REACHY_OPENAI_URL_BASE` is not set.
- `REACHY_LLM_MODEL`: It is used if `REACHY_OPENAI_MODEL_ID` is not set.
- `REACHY_LLM_API_KEY`: It is used if `REACHY_OPENAI_API_KEY` is not set.
"""

import json
import os
import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import httpx
import msgspec
import trio

from roboarc.errors import RoboArcError
from roboarc.support.network import is_loopback

COMPLETIONS = "/chat/completions"
TIMEOUT_S = 60.0
MAX_REPLY_BYTES = 2**20
MAX_EXCERPT = 200
SHORTEST_REAL_KEY = 8
"""A shorter key is a local server's placeholder, such as `none`, which a model may well say."""

ChatMessage = Mapping[str, Any]


class _Function(msgspec.Struct):
    name: str = ""
    arguments: Any = ""
    """JSON text by the protocol, though some servers send the object itself."""


class _Attaching(msgspec.Struct, kw_only=True):
    """The reasoning, or its signature, that some servers attach and then demand to be sent back."""

    reasoning_content: Any = None
    extra_content: Any = None

    def attached(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in _Attaching.__struct_fields__}
        return {name: value for name, value in values.items() if value is not None}


class _FunctionCall(_Attaching):
    function: _Function
    id: str | None = None


class _Part(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(_Attaching):
    content: str | list[_Part] | None = None
    tool_calls: list[_FunctionCall] | None = None

    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class _Choice(msgspec.Struct):
    message: _Message


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class ToolCall(msgspec.Struct, frozen=True):
    id: str
    name: str
    arguments: str
    well_formed: bool
    """Whether the arguments are a JSON object."""
    attached: Mapping[str, Any]


class Reply(msgspec.Struct, frozen=True):
    """One reply of the model: its text and its tool calls."""

    content: str
    calls: list[ToolCall]
    attached: Mapping[str, Any]
    """What the server wants back when it is shown this reply again."""


class EndpointFailed(Exception):
    """One request failed. `retry_after_s` is how long the endpoint asked us to stay away."""

    def __init__(self, message: str, status: int | None = None, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.request_refused = status in (400, 413, 422)
        self.retry_after_s = retry_after_s


class Endpoint:
    """A client of one model. Use it with `async with`."""

    def __init__(self, base_url: str, model: str, key: str, timeout_s: float = TIMEOUT_S) -> None:
        if not re.fullmatch(r"[!-~]*", key):
            raise RoboArcError("REACHY_OPENAI_API_KEY must be printable ASCII without spaces.")
        self._url = _completions_url(base_url)
        self._model = model
        self._key = key
        self._timeout_s = timeout_s
        self._http = _http_client(self._url, key)

    @classmethod
    def from_environment(cls) -> Self:
        """Return the endpoint that the `REACHY_OPENAI_` variables name."""
        base_url = _variable("REACHY_OPENAI_URL_BASE", "REACHY_LLM_BASE_URL")
        if not base_url:
            raise RoboArcError(
                "no model endpoint is set. Set REACHY_OPENAI_URL_BASE to the address of an "
                "OpenAI-compatible server, such as http://127.0.0.1:8080, and if it needs them, "
                "REACHY_OPENAI_MODEL_ID and REACHY_OPENAI_API_KEY."
            )
        model = _variable("REACHY_OPENAI_MODEL_ID", "REACHY_LLM_MODEL")
        return cls(base_url, model, _variable("REACHY_OPENAI_API_KEY", "REACHY_LLM_API_KEY"))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        with trio.CancelScope(shield=True):
            await self._http.aclose()

    async def complete(self, messages: Sequence[ChatMessage], tools: Sequence[object]) -> Reply:
        """Ask for the model's next reply. Raises `EndpointFailed`."""
        model = {"model": self._model} if self._model else {}
        # No temperature is sent, since some models refuse one.
        body = await self._post({**model, "messages": messages, "tools": tools})
        try:
            message = msgspec.json.decode(body, type=_Completion).choices[0].message
        except (ValueError, IndexError, RecursionError):
            raise EndpointFailed(f"sent no chat completion: {self._excerpt(body)}") from None
        calls = [self._as_call(call) for call in message.tool_calls or ()]
        return Reply(self._without_key(message.text()), calls, message.attached())

    async def _post(self, request: object) -> bytes:
        body = b""
        try:
            with trio.fail_after(self._timeout_s):
                async with self._http.stream("POST", self._url, json=request) as response:
                    async for chunk in response.aiter_bytes():
                        body += chunk
                        if len(body) > MAX_REPLY_BYTES:
                            raise EndpointFailed(f"sent more than {MAX_REPLY_BYTES:,} bytes")
        except trio.TooSlowError:
            raise EndpointFailed(f"did not answer within {self._timeout_s:g} s") from None
        except httpx.RequestError as error:
            cause = self._excerpt(str(error).encode()) or type(error).__name__
            raise EndpointFailed(f"could not be reached: {cause}") from None
        if not response.is_success:
            wait = response.headers.get("Retry-After", "")
            raise EndpointFailed(
                f"answered HTTP {response.status_code}: {self._excerpt(body)}",
                response.status_code,
                retry_after_s=float(wait) if wait.isdecimal() else 0,
            )
        return body

    def _as_call(self, call: _FunctionCall) -> ToolCall:
        arguments = call.function.arguments
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = msgspec.json.decode(arguments.strip() or "{}")
        # Encoded again without escapes, so that it is readable and the key can be found in it.
        text = (
            arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        )
        return ToolCall(
            id=call.id or f"call_{secrets.token_hex(4)}",
            name=self._without_key(call.function.name),
            arguments=self._without_key(text),
            well_formed=isinstance(arguments, dict),
            attached=call.attached(),
        )

    def _excerpt(self, body: bytes) -> str:
        """Return the start of an error's text, without the key, which servers often quote."""
        text = " ".join(body.decode(errors="replace").replace("\\/", "/").split())
        return (text.replace(self._key, "[key]") if self._key else text)[:MAX_EXCERPT]

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= SHORTEST_REAL_KEY else text


def _variable(name: str, fallback: str) -> str:
    return os.environ.get(name, "").strip() or os.environ.get(fallback, "").strip()


def _completions_url(base_url: str) -> httpx.URL:
    """Complete an address to `/v1/chat/completions`, keeping any version that it ends in."""
    try:
        url = httpx.URL(base_url if "://" in base_url else f"http://{base_url}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) >= 2**16:
        raise RoboArcError("REACHY_OPENAI_URL_BASE must look like http://127.0.0.1:8080")
    path = url.path.rstrip("/")
    if path.endswith(COMPLETIONS):
        return url.copy_with(path=path)
    has_version = re.search(r"/v\d\w*(/openai)?$", path)
    return url.copy_with(path=path + ("" if has_version else "/v1") + COMPLETIONS)


def _http_client(url: httpx.URL, key: str) -> httpx.AsyncClient:
    # Only a model on loopback is reached directly: given a transport, httpx looks for no proxy.
    transport = httpx.AsyncHTTPTransport() if is_loopback(url.host) else None
    headers = {"Authorization": f"Bearer {key}"} if key else None
    try:
        return httpx.AsyncClient(headers=headers, timeout=None, transport=transport)
    except (ImportError, ValueError, httpx.InvalidURL):  # Not echoed: it may hold a password.
        raise RoboArcError(
            "the proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used. It must look like "
            "http://HOST:PORT, or after `pip install 'httpx[socks]'`, like socks5://HOST:PORT."
        ) from None
