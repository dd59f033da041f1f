"""One method for each of the host's routes."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec
import trio

from roboarc.client.address import Address
from roboarc.client.failures import Unreachable, refusal, root_cause
from roboarc.client.following import LogUpdates, follow_log
from roboarc.contracts.api import (
    API_ROOT,
    INPUT_PREFIX,
    Cleared,
    Health,
    Latch,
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
from roboarc.errors import RoboArcError

T = TypeVar("T")

REPLY_TIMEOUT_S = 10.0


class Client:
    """Use as `async with Client(url) as client:`. Nothing connects before the first call.

    `url` defaults to ROBOARC_URL, then to the default address; `token` to ROBOARC_TOKEN.
    The host's log records `name` as who started, cancelled or stopped something.
    """

    def __init__(
        self, url: str | None = None, *, token: str | None = None, name: str = "python"
    ) -> None:
        self._address = Address(url, token, name)
        self.url = self._address.url
        self._http = httpx.AsyncClient(
            base_url=self.url + API_ROOT,
            headers=self._address.headers,
            timeout=REPLY_TIMEOUT_S,
            verify=self._address.tls or False,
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

    def follow_log(self, after: int | None = 0) -> AbstractAsyncContextManager[LogUpdates]:
        """Read the log after a position (None: from now on), reconnecting for as long as it takes.

        async with client.follow_log() as updates:
            async for update in updates: ...
        """
        return follow_log(self._address, after)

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
                f"cannot reach a host at {self.url} ({root_cause(error)}). "
                "Is `roboarc serve` running there?"
            ) from None
        except httpx.RequestError as error:
            raise Unreachable(
                f"{self.url} did not answer ({root_cause(error)}), "
                "so it may or may not have acted on the request"
            ) from None
        if not response.is_success:
            raise refusal(self.url, response.status_code, response.content)
        return response.content


def _run_path(run_id: str) -> str:
    return f"/runs/{quote(run_id, '')}"


def _input_query(inputs: Mapping[str, Any] | None) -> dict[str, str]:
    return {
        INPUT_PREFIX + name: value if isinstance(value, str) else encode(value).decode()
        for name, value in (inputs or {}).items()
    }
