"""Chat completions from an OpenAI-compatible endpoint. The key never leaves this module."""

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

TIMEOUT_S = 60.0
TEMPERATURE = 0.8
MAX_REPLY_BYTES = 2**20
MAX_EXCERPT = 200
SHORTEST_REAL_KEY = 8
"""A shorter key is a local server's placeholder, such as `none`, which a model may well say."""

ChatMessage = Mapping[str, Any]


class _Function(msgspec.Struct):
    name: str = ""
    arguments: Any = ""
    """JSON text by the protocol, though some servers send the object itself."""


class _ToolCall(msgspec.Struct):
    function: _Function
    id: str | None = None


class _Message(msgspec.Struct):
    content: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(msgspec.Struct):
    message: _Message


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class Call(msgspec.Struct, frozen=True):
    id: str
    name: str
    arguments: str
    well_formed: bool
    """Whether the arguments are a JSON object."""


class Reply(msgspec.Struct, frozen=True):
    content: str
    calls: list[Call]


class EndpointFailed(Exception):
    """One request failed. `retry_after_s` is how long the endpoint asked us to stay away."""

    def __init__(self, message: str, status: int | None = None, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.request_refused = status in (400, 413, 422)
        self.retry_after_s = retry_after_s


class Endpoint:
    def __init__(self, base_url: str, model: str, key: str, timeout_s: float = TIMEOUT_S) -> None:
        if not re.fullmatch(r"[!-~]*", key):
            raise RoboArcError("REACHY_OPENAI_API_KEY must be printable ASCII without spaces.")
        self._url = _completions_url(base_url)
        self._model = model
        self._key = key
        self._timeout_s = timeout_s
        self._http = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else None, timeout=None
        )

    @classmethod
    def from_environment(cls) -> Self:
        base_url = _variable("REACHY_OPENAI_URL_BASE", "REACHY_LLM_BASE_URL")
        if not base_url:
            raise RoboArcError(
                "no model endpoint is set. Set REACHY_OPENAI_URL_BASE to the address of an "
                "OpenAI-compatible server, such as http://127.0.0.1:8080, and if it needs them, "
                "REACHY_OPENAI_MODEL_ID and REACHY_OPENAI_API_KEY."
            )
        model = _variable("REACHY_OPENAI_MODEL_ID", "REACHY_LLM_MODEL") or "default"
        return cls(base_url, model, _variable("REACHY_OPENAI_API_KEY", "REACHY_LLM_API_KEY"))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        with trio.CancelScope(shield=True):
            await self._http.aclose()

    async def complete(self, messages: Sequence[ChatMessage], tools: Sequence[object]) -> Reply:
        """Ask for the model's next reply. Raises EndpointFailed."""
        body = await self._post(
            {"model": self._model, "messages": messages, "tools": tools, "temperature": TEMPERATURE}
        )
        try:
            message = msgspec.json.decode(body, type=_Completion).choices[0].message
        except (ValueError, IndexError, RecursionError):
            raise EndpointFailed(f"sent no chat completion: {self._excerpt(body)}") from None
        calls = [self._as_call(call) for call in message.tool_calls or ()]
        return Reply(self._without_key(message.content or ""), calls)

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

    def _as_call(self, call: _ToolCall) -> Call:
        arguments = call.function.arguments
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = msgspec.json.decode(arguments.strip() or "{}")
        # Written out again, so that what the model said is not hidden behind escapes.
        text = (
            arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        )
        return Call(
            id=call.id or f"call_{secrets.token_hex(4)}",
            name=self._without_key(call.function.name),
            arguments=self._without_key(text),
            well_formed=isinstance(arguments, dict),
        )

    def _excerpt(self, body: bytes) -> str:
        """The start of an error's text. Servers like to quote the key that they refuse."""
        text = " ".join(body.decode(errors="replace").replace("\\/", "/").split())
        return (text.replace(self._key, "[key]") if self._key else text)[:MAX_EXCERPT]

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= SHORTEST_REAL_KEY else text


def _variable(name: str, fallback: str) -> str:
    return os.environ.get(name, "").strip() or os.environ.get(fallback, "").strip()


def _completions_url(base_url: str) -> httpx.URL:
    try:
        url = httpx.URL(base_url if "://" in base_url else f"http://{base_url}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) >= 2**16:
        raise RoboArcError("REACHY_OPENAI_URL_BASE must look like http://127.0.0.1:8080")
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/v1") + "/v1/chat/completions")
