"""The steps that a settings file declares as `[http."ID"]`: each sends one request, once.

An address can hold a secret, and a server can repeat one. So no message here quotes an address,
a reply or a library's error.

A step fails with one of these reasons:

- `unreachable`: No connection was made in time, or the certificate was refused. Nothing was sent,
  so a retry is safe.
- `http_404`: The reply had this status. Each status that is not 2xx has such a reason.
- `no_reply`: The request was sent, and no whole reply came, or its headers and any 1xx replies came
  to more than 64 KiB. The request may have taken effect.
- `bad_reply`: The status was 2xx, but the reply is larger than 256 KiB, or does not give the
  outputs.
"""

import math
import os
import ssl
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial
from socket import gaierror
from typing import Any

import httpx
import msgspec
import trio
from httpx import AsyncHTTPTransport
from msgspec.structs import replace

from roboarc.contracts.manifest import MAX_ITEMS, ValueSpec, type_name, with_defaults
from roboarc.contracts.results import CapabilityResult
from roboarc.errors import RoboArcError
from roboarc.robot.handlers import Args, Context, EndNotSeen, Handler
from roboarc.robot.http_tables import HttpTable, heading, read_tables
from roboarc.robot.profile import Capability, Profile, Robot, Site
from roboarc.support.tasks import in_a_polite_thread, ungrouped

MAX_REPLY_BYTES = 256 * 1024
MAX_HEAD_BYTES = 64 * 1024  # With any 1xx replies before it.
READ_BYTES = 1024  # All of a read is parsed before a stop gets its turn.
LAST_WAIT_S = 1.0  # For a reply after a cancel. A stop may be waiting in a cleanup.
STAND_IN_S = 0.1
HIDDEN = "[secret]"
_GATEWAY_GOT_NO_REPLY = (502, 504)
_KINDS = {str: "text", bool: "a boolean", list: "a list", dict: "an object"}


def with_http_steps(profile: Profile, written: Any) -> Profile:
    """Return the profile with a capability for each table. Raises `ValueError`."""
    tables = read_tables(written)
    for step_id in tables.keys() & {manifest.id for manifest in profile.manifests}:
        raise ValueError(f"{heading(step_id)}: the robot has that capability. Rename yours.")
    held = ", ".join(sorted({name for table in tables.values() for name in table.resources}))
    caveat = f"HTTP steps cannot stop or measure {held}: there is only the server's reply."
    steps = {
        Capability(
            table.manifest(step_id),
            check=table.check,
            resumable=table.resumable,
            caveat=caveat if table.resources else None,
            may_move=bool(table.resources),
        ): table
        for step_id, table in tables.items()
    }
    return replace(
        profile,
        capabilities=[*profile.capabilities, *steps],
        open=partial(_open, profile, steps),
        simulated=profile.simulated and not held,  # A real machine's quarantine needs a store.
    )


@asynccontextmanager
async def _open(
    profile: Profile, steps: Mapping[Capability, HttpTable], site: Site
) -> AsyncIterator[Robot]:
    """Open the steps and then the robot, so that a missing token leaves the robot untouched."""
    handlers: dict[Capability, Handler]
    async with AsyncExitStack() as stack:
        if site.virtual_time:
            handlers = {step: partial(_stand_in, table) for step, table in steps.items()}
        else:
            transport = await stack.enter_async_context(await trio.to_thread.run_sync(_transport))
            handlers = {
                step: partial(_send, transport, step.manifest.id, table, _token(step, table))
                for step, table in steps.items()
            }
        robot = await stack.enter_async_context(profile.open(site))
        yield replace(robot, handlers={**robot.handlers, **handlers})


def _transport() -> AsyncHTTPTransport:
    """Load the machine's certificates, which blocks.

    A transport, unlike a client, knows no proxy, redirect or cookie, and logs no address.
    """
    unlimited = httpx.Limits(max_connections=None)  # Or a request could wait behind hung ones.
    return AsyncHTTPTransport(verify=ssl.create_default_context(), limits=unlimited)


def _token(step: Capability, table: HttpTable) -> str | None:
    if (name := table.token_env) is None:
        return None
    token = os.environ.get(name, "").strip()
    # What does not look like a variable's name may be the token itself.
    variable = f"the variable {name}" if name.isupper() else "the variable that token_env names"
    where = heading(step.manifest.id)
    if not token:
        raise RoboArcError(f"{where}: {variable} is not set. Set it to the token.")
    if not (token.isascii() and token.isprintable()):
        raise RoboArcError(f"{where}: {variable} must be one line of plain ASCII.")
    return token


# One request


async def _send(
    transport: AsyncHTTPTransport,
    step_id: str,
    table: HttpTable,
    token: str | None,
    args: Args,
    context: Context,
) -> CapabilityResult:
    """Send the request, and return what is known of its end."""
    # The request gives up just before its step would, and so can say whether it was sent.
    limit_ms = max(context.timeout_ms - 100, context.timeout_ms * 0.9)
    exchange = _Exchange(table.request(args, token), limit_ms)
    # A late reply lifts a quarantine. A step with nothing to quarantine answers in good time.
    patience_s = math.inf if table.resources else min(context.cleanup_ms / 1000 / 2, LAST_WAIT_S)
    with context.starting():  # A stop capability does not reach a request that is on its way.
        await exchange.make(transport, context, patience_s)
    status = exchange.status
    end = "it was stopped" if context.cancel_requested else f"its {context.timeout_ms} ms were up"
    trouble = exchange.network_error or f"the server had not answered when {end}"
    if not exchange.has_begun_to_send:
        if context.cancel_requested:
            return CapabilityResult.canceled()
        message = f"{step_id} was not sent, since {trouble}."
        return CapabilityResult.failure(message, reason="unreachable")
    if status is None:
        reason = "no_reply"
        message = f"{step_id} was sent, and may have taken effect, but {trouble}."
    elif not httpx.codes.is_success(status):
        reason = f"http_{status}"
        words = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
        message = f"{step_id} got the reply {words}."
    else:
        try:
            read = partial(_outputs, table.outputs, exchange.body, token)
            return CapabilityResult("success", await in_a_polite_thread(read))
        except ValueError as problem:
            message = f"{step_id} was accepted, but its reply {problem}."
            return CapabilityResult.failure(message, reason="bad_reply")
    if table.resources and status in (None, *_GATEWAY_GOT_NO_REPLY):
        raise EndNotSeen(message, reason)
    return CapabilityResult.failure(message, reason=reason)


class _Exchange:
    """One request and its reply, and how far they got.

    A cancel ends it in that instant while there is anything left to send. After that, only the
    reply can say how the request has ended, so that is awaited for a while.
    """

    def __init__(self, request: httpx.Request, limit_ms: float) -> None:
        self.has_begun_to_send = False
        self.status: int | None = None
        """Set once there is a reply. One that tells of success counts only when it is whole."""
        self.body = bytearray()
        self.network_error: str | None = None
        self._request = request
        self._room_for_the_head: float = MAX_HEAD_BYTES
        self._scope = trio.move_on_after(limit_ms / 1000)
        request.extensions["trace"] = self._note_stage

    async def make(
        self, transport: AsyncHTTPTransport, context: Context, patience_s: float
    ) -> None:
        """Send the request and read the reply, for at most `patience_s` after a cancel."""
        with ungrouped():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._hang_up_after_a_cancel, context, patience_s)
                with context.move_on_cancel(), self._scope:
                    try:
                        await self._converse(transport)
                    except httpx.TransportError as error:
                        self.network_error = _in_words(error)
                nursery.cancel_scope.cancel()

    async def _converse(self, transport: AsyncHTTPTransport) -> None:
        async with aclosing(await transport.handle_async_request(self._request)) as reply:
            self._room_for_the_head = math.inf
            if reply.is_success:
                async for chunk in reply.aiter_raw():  # Raw, so that nothing is ever inflated.
                    self.body += chunk
                    if len(self.body) > MAX_REPLY_BYTES:
                        self.status = reply.status_code
                        self._scope.cancel()  # A `break` would leave httpx's generators open.
                    await trio.lowlevel.cancel_shielded_checkpoint()  # A read can hold many chunks.
            self.status = reply.status_code

    async def _note_stage(self, stage: str, details: Mapping[str, Any]) -> None:
        if stage.endswith(("connect_tcp.complete", "start_tls.complete")):
            stream = details["return_value"]
            stream.read = partial(self._read_a_little, stream.read)
        elif stage.endswith("send_request_headers.started"):
            await trio.lowlevel.checkpoint_if_cancelled()
            self.has_begun_to_send = True
        elif stage.endswith("send_request_body.complete"):
            self._scope.shield = True

    async def _read_a_little(
        self, read: Callable[[int], Awaitable[bytes]], max_bytes: int, **_: object
    ) -> bytes:
        """Read for httpx. A head that is too long ends as if the server had hung up."""
        data = await read(min(max_bytes, READ_BYTES))
        self._room_for_the_head -= len(data)
        return data if self._room_for_the_head >= 0 else b""

    async def _hang_up_after_a_cancel(self, context: Context, patience_s: float) -> None:
        try:
            with context.move_on_cancel():
                await trio.sleep_forever()
            await trio.sleep(patience_s)
        finally:  # The shield must not hold up a host that is closing.
            self._scope.cancel()


def _in_words(error: BaseException) -> str:
    """Say what went wrong on the network, in words that come from this machine alone."""
    cause: BaseException | None = error
    while cause is not None:
        match cause:
            case ssl.SSLCertVerificationError():
                return "its certificate is not trusted, has expired, or is for another name"
            case ssl.SSLError():
                return "the TLS connection failed"
            case gaierror():
                return "its host's name was not found"
            case OSError(errno=int(number)):
                return f"the connection failed ({os.strerror(number)})"
            case BaseExceptionGroup():
                cause = cause.exceptions[0]
            case _:
                cause = cause.__cause__ or cause.__context__
    return "the connection ended with no whole HTTP reply"


# The reply


def _outputs(specs: Mapping[str, ValueSpec], body: bytearray, token: str | None) -> dict[str, Any]:
    """Return the declared outputs. Raises `ValueError`, with the end of a sentence."""
    if len(body) > MAX_REPLY_BYTES:
        raise ValueError(f"is larger than {MAX_REPLY_BYTES // 1024} KiB")
    if not specs:
        return {}
    try:
        reply = msgspec.json.decode(body.removeprefix(BOM_UTF8), type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise ValueError("is not a JSON object in plain UTF-8") from None
    outputs = with_defaults(specs, _declared(specs, reply, token))
    for name, spec in specs.items():
        if name not in outputs and spec.required:
            raise ValueError(f"has no {name!r}")
        if name in outputs and spec.problem(outputs[name]):
            came = f"{_KINDS.get(type(outputs[name]), 'a number')} as {name!r}"
            raise ValueError(f"has {came}, which does not fit the output ({type_name(spec)})")
    return outputs


def _declared(
    specs: Mapping[str, ValueSpec], fields: dict[str, Any], token: str | None
) -> dict[str, Any]:
    """Return the fields that are declared and not null, with the token hidden in any text."""

    def kept(spec: ValueSpec, value: Any) -> Any:
        if spec.items and isinstance(value, list):
            return [kept(spec.items, item) for item in value[: MAX_ITEMS + 1]]
        if spec.fields and isinstance(value, dict):
            return _declared(spec.fields, value, token)
        return value.replace(token, HIDDEN) if token and isinstance(value, str) else value

    return {n: kept(spec, fields[n]) for n, spec in specs.items() if fields.get(n) is not None}


# In virtual time


async def _stand_in(table: HttpTable, args: Args, context: Context) -> CapabilityResult:
    context.log("info", "Nothing is sent in a simulation, and any outputs are made up.")
    await trio.sleep(STAND_IN_S)
    return CapabilityResult("success", {name: _made_up(s) for name, s in table.outputs.items()})


def _made_up(spec: ValueSpec) -> Any:
    if spec.fields and spec.default is None:
        return {name: _made_up(field) for name, field in spec.fields.items()}
    bounds = (each for each in (spec.minimum, spec.maximum) if each is not None)
    near_bounds = (each for at in bounds for each in (math.ceil(at), math.floor(at), at))
    candidates: list[Any] = [
        spec.default,
        *(spec.enum or ()),
        "simulated",
        True,
        0,
        [],
        *near_bounds,
    ]
    return next((each for each in candidates if spec.problem(each) is None), None)
