"""One method for each of the host's routes."""

from collections.abc import Collection, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Self, TypeVar
from urllib.parse import quote, urlencode

import httpx
import msgspec
import trio

from roboarc.client.connection import (
    Address,
    NoReply,
    Refused,
    RetryingClient,
    Unreachable,
    checked_key,
    refusal,
    root_cause,
    start_once,
)
from roboarc.client.following import LogUpdates, follow_log
from roboarc.contracts import tolerant
from roboarc.contracts.api import (
    API_ROOT,
    IDEMPOTENCY_KEY,
    INPUT_PREFIX,
    MAX_BODY_BYTES,
    MAX_INPUTS_BYTES,
    Cleared,
    Health,
    KeyMemory,
    Latch,
    Library,
    Released,
    Remaining,
    Report,
    RunPage,
    RunReplies,
    RunReply,
    RunSnapshot,
    RunStarted,
    WithInputs,
)
from roboarc.contracts.base import encode
from roboarc.contracts.events import Answer, Answered, Event, Prompt
from roboarc.contracts.manifest import Manifest, ProfileInfo
from roboarc.contracts.places import Unfinished
from roboarc.contracts.reports import CompatibilityReport, ValidationReport
from roboarc.contracts.status import ResourceBoard, Status
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError

T = TypeVar("T")

REPLY_TIMEOUT_S = 10.0


class Client:
    """A connection to one host. Use it as `async with Client(url) as client:`.

    Nothing connects before the first call. `url` defaults to ROBOARC_URL, then to the default
    address; `token` to ROBOARC_TOKEN. The host's log records `name` as who started, cancelled or
    stopped something. Keys that a newer host adds to its replies are skipped.
    """

    def __init__(
        self, url: str | None = None, *, token: str | None = None, name: str = "python"
    ) -> None:
        self._address = Address(url, token, name)
        self.url = self._address.url
        self._http = RetryingClient(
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
        """Check that the host is up, and return its API version."""
        return await self.request("GET", "/health", Health)

    async def profile(self) -> ProfileInfo:
        """Return the profile of the host's robot."""
        return await self.request("GET", "/profile", ProfileInfo)

    async def capabilities(self) -> list[Manifest]:
        """Return the manifest of each thing that the robot can do."""
        return await self.request("GET", "/capabilities", list[Manifest])

    async def workflows(self) -> Library:
        """Return the workflows that the host offers by id."""
        return await self.request("GET", "/workflows", Library)

    async def reload(self) -> Library:
        """Have the host read its `workflows` again. If a file is bad, it keeps those it has."""
        return await self.request("POST", "/workflows/reload", Library)

    async def validate(
        self, workflow: Workflow, inputs: Mapping[str, Any] | None = None
    ) -> ValidationReport:
        """Return each error that `start` would refuse a workflow for, and warnings.

        Nothing moves.
        """
        body, query = with_inputs(workflow, inputs)
        return await self.request("POST", "/workflows/validate", ValidationReport, body, query)

    async def compatibility(self, workflow: Workflow) -> CompatibilityReport:
        """Check that the robot has each capability of a workflow. Arguments are not checked."""
        return await self.request("POST", "/workflows/compatibility", CompatibilityReport, workflow)

    async def start(
        self,
        workflow: Workflow | str,
        inputs: Mapping[str, Any] | None = None,
        *,
        lease_ms: int | None = None,
        queue: bool = True,
        priority: int | None = None,
        idempotency_key: str | None = None,
        seen: float | None = None,
    ) -> RunStarted:
        """Start a workflow, or one of the host's `workflows` by its id.

        Each input is a value, or its text as `--set` takes it. If `queue` is false, the run is
        refused unless it can start at once. `seen` is as in `resume`.

        If the reply is lost, the request is repeated for a while, but only if the host would
        recognize it and so not run it twice. Give an `idempotency_key` of your own to have the same
        promise between two calls.
        """
        body, given = with_inputs(None if isinstance(workflow, str) else workflow, inputs)
        query = {**given, "lease_ms": lease_ms, "priority": priority, "seen": seen}
        query["queue"] = "true" if queue else "false"
        if isinstance(workflow, str):
            query["workflow"] = workflow
        return await self._post_start("/runs", body, query, idempotency_key)

    async def remaining(self, run_id: str) -> Remaining:
        """Return the plan for what is left of a run that did not succeed. Nothing starts."""
        return await self.request("GET", f"{_run_path(run_id)}/remaining", Remaining)

    async def resubmit(
        self,
        run_id: str,
        *,
        remaining: bool = False,
        unfinished: Unfinished | None = None,
        lease_ms: int | None = None,
        idempotency_key: str | None = None,
        seen: float | None = None,
    ) -> RunStarted:
        """Start an ended run's workflow again, or with `remaining` only what is left of it.

        Raises `Refused`, with 409, if the run has been taken up before, or if steps may be half
        done and `unfinished` is not one of the plan's `choices`. A lost reply is as in `start`.
        """
        which = {"remaining": "true" if remaining else None, "unfinished": unfinished}
        query = {**which, "lease_ms": lease_ms, "seen": seen}
        return await self._post_start(f"{_run_path(run_id)}/resubmit", None, query, idempotency_key)

    async def run(self, run_id: str) -> RunSnapshot:
        """Return a run's state now, with its result once it has ended."""
        return await self.request("GET", _run_path(run_id), RunSnapshot)

    async def runs(
        self,
        *,
        limit: int | None = None,
        before: int | None = None,
        states: Collection[str] = (),
        since: str | None = None,
    ) -> RunPage:
        """Return a page of runs, newest first. `since` is an age such as "7d", or an ISO time."""
        which = {"state": ",".join(states) or None, "since": since}
        query = {"limit": limit, "before": before, **which}
        return await self.request("GET", "/runs", RunPage, query=query)

    async def report(self, since: str | None = None) -> Report:
        """Count the outcomes, failures and refused starts. A host with no store refuses this."""
        return await self.request("GET", "/report", Report, query={"since": since})

    async def events(
        self, run_id: str, after_seq: int = 0, *, limit: int | None = None
    ) -> list[Event]:
        """Return a run's events so far, after `after_seq`."""
        query = {"after_seq": after_seq, "limit": limit}
        return await self.request("GET", f"{_run_path(run_id)}/events", list[Event], query=query)

    async def trace(self, run_id: str) -> bytes:
        """Return a run's JSONL trace so far."""
        return await self._exchange("GET", f"{_run_path(run_id)}/trace")

    async def cancel(self, run_id: str) -> RunReply:
        """Ask a run to stop. Only its result says whether the robot did."""
        return await self._post_stop(f"{_run_path(run_id)}/cancel", RunReply)

    async def pause(self, run_id: str) -> RunReply:
        """Ask a run to pause. It is `pausing` until it has been seen to stand still."""
        return await self._post_stop(f"{_run_path(run_id)}/pause", RunReply)

    async def continue_(self, run_id: str, *, seen: float | None = None) -> RunReply:
        """Let a paused run go on, or wait in the queue again. `seen` is as in `resume`."""
        path = f"{_run_path(run_id)}/continue"
        return await self.request("POST", path, RunReply, query={"seen": seen})

    async def cancel_all(self) -> RunReplies:
        """Ask every run to stop, queued ones too. A stop workflow is left to do its work."""
        return await self._post_stop("/runs/cancel", RunReplies)

    async def pause_all(self) -> RunReplies:
        """Ask every run to pause, queued ones too. A stop workflow is left to do its work."""
        return await self._post_stop("/runs/pause", RunReplies)

    async def continue_all(self, *, seen: float | None = None) -> RunReplies:
        """Let every paused run go on, each in its turn. `seen` is as in `resume`."""
        return await self.request("POST", "/runs/continue", RunReplies, query={"seen": seen})

    async def prompts(self) -> list[Prompt]:
        """Return the questions that wait for a person, oldest first."""
        return await self.request("GET", "/prompts", list[Prompt])

    async def answer(self, prompt_id: str, choice: str) -> Answered:
        """Answer a prompt with one of its choices.

        Raises `Refused`: with 409 if the prompt has closed, and with 422 for an unknown choice.
        """
        path = f"/prompts/{quote(prompt_id, '')}/answer"
        return await self.request("POST", path, Answered, Answer(choice))

    async def renew(self, run_id: str) -> RunReply:
        """Extend a run's lease. `accepted` is false if that is too late."""
        return await self.request("POST", f"{_run_path(run_id)}/renew", RunReply)

    async def clear_finished_runs(self) -> Cleared:
        """Drop the finished runs from the host's memory. A store keeps them."""
        return await self.request("DELETE", "/runs", Cleared)

    async def resources(self) -> ResourceBoard:
        """Return each resource's owner or quarantine, and whether a stop-all is latched."""
        return await self.request("GET", "/resources", ResourceBoard)

    async def release(self, resource: str, *, seen: float | None = None) -> Released:
        """Lift a quarantine, after someone has looked at the robot. `seen` is as in `resume`."""
        path = f"/resources/{quote(resource, '')}/release"
        return await self.request("POST", path, Released, query={"seen": seen})

    async def stop(self) -> Latch:
        """Stop the robot, and start nothing until `resume`. `status` says whether it did stop."""
        return await self._post_stop("/stop", Latch)

    async def status(self) -> Status:
        """Return whether the robot has stopped, and the alarms, as the host judges them."""
        return await self.request("GET", "/status", Status)

    async def resume(self, *, seen: float | None = None) -> Latch:
        """Lift the stop-all. It is refused while an interlock does not hold.

        `seen` is the `ts` of the status that the person had in view. A stop that came after it, or
        after this request reached the host, is not lifted.
        """
        return await self.request("POST", "/resume", Latch, query={"seen": seen})

    async def request(
        self,
        method: str,
        path: str,
        reply: type[T],
        body: object = None,
        query: Mapping[str, str | float | None] | None = None,
    ) -> T:
        """Call any route under /api/v1. Raises Unreachable, Refused or InvalidWorkflow."""
        return self._decode(await self._exchange(method, path, body, query), reply)

    def follow_log(self, after: int | None = 0) -> AbstractAsyncContextManager[LogUpdates]:
        """Read the log after a position (None: from now on), reconnecting for as long as it takes.

        async with client.follow_log() as updates:
            async for update in updates: ...
        """
        return follow_log(self._address, after)

    def _decode(self, content: bytes, reply: type[T]) -> T:
        try:
            return tolerant.decode(content, reply)
        except msgspec.DecodeError as error:
            raise RoboArcError(f"{self.url} does not answer as a RoboArc host: {error}") from None

    async def _post_start(
        self, path: str, body: object, query: Mapping[str, str | float | None], key: str | None
    ) -> RunStarted:
        headers = {IDEMPOTENCY_KEY: checked_key(key)}

        async def post() -> RunStarted:
            reply = await self._exchange("POST", path, body, query, headers)
            return self._decode(reply, RunStarted)

        return await start_once(post, lambda: self.request("GET", "/idempotency", KeyMemory))

    async def _post_stop(self, path: str, reply: type[T]) -> T:
        """Post a stop, a cancel or a pause, and repeat it once if the connection breaks.

        The host may close a kept connection just as we use it, and these are safe to repeat.
        """
        try:
            return await self.request("POST", path, reply)
        except NoReply as error:
            if isinstance(error.__context__, httpx.TimeoutException):
                raise  # The host is frozen, and whoever is stopping it must learn that now.
        try:
            return await self.request("POST", path, reply)
        except Unreachable as error:
            raise NoReply(str(error)) from None

    async def _exchange(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str | float | None] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        """Send one request, and return the body of its reply. Raises as `request` does."""
        content_type = {} if body is None else {"Content-Type": "application/json"}
        try:
            response = await self._http.request(
                method,
                path,
                content=None if body is None else encode(body),
                headers={**content_type, **(headers or {})},
                params={key: value for key, value in (query or {}).items() if value is not None},
            )
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            cause, hint = root_cause(error), "Is `roboarc serve` running there?"
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                hint = "To trust a certificate of your own, name its file in SSL_CERT_FILE."
            raise Unreachable(f"cannot reach a host at {self.url} ({cause}). {hint}") from None
        except httpx.RequestError as error:
            raise NoReply(
                f"{self.url} did not answer ({root_cause(error)}), "
                "so it may or may not have acted on the request"
            ) from None
        if not response.is_success:
            raise refusal(self.url, response.status_code, response.content)
        return response.content


def _run_path(run_id: str) -> str:
    return f"/runs/{quote(run_id, '')}"


def with_inputs(
    workflow: Workflow | None, inputs: Mapping[str, Any] | None
) -> tuple[Workflow | WithInputs | None, dict[str, str]]:
    """Return a request's body and query. Inputs that are too long for the query go in the body.

    Raises `Refused` if they are too long for that too.
    """
    given = (inputs or {}).items()
    query = {
        INPUT_PREFIX + n: it if isinstance(it, str) else encode(it).decode() for n, it in given
    }
    if len(urlencode(query, errors="replace")) <= MAX_INPUTS_BYTES:
        return workflow, query
    body = WithInputs({name: msgspec.Raw(encode(value)) for name, value in given})
    if workflow:
        body = WithInputs(body.inputs, msgspec.Raw(encode(workflow)))
    if (size := len(encode(body))) > MAX_BODY_BYTES:
        raise Refused(
            413,
            f"the inputs and the workflow take {size:,} bytes as JSON, and a host's limit is"
            f" {MAX_BODY_BYTES:,}. Share the rows between several runs.",
        )
    return body, {"inputs": "body"}
