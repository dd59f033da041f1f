"""`Route`, the one declaration of a route, and all that follows from it.

That is the decoding of a request's query and body, its error replies, and the OpenAPI document.
"""

import json
import math
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, Protocol, TypeVar

import msgspec
import trio
from werkzeug.datastructures import MultiDict

from roboarc.contracts.api import API_ROOT, INPUT_PREFIX, BadInput, Problem, Role, WithInputs
from roboarc.contracts.decoding import Misfit, convert, decode, takes_milliseconds
from roboarc.contracts.durations import as_number
from roboarc.contracts.reports import ValidationReport
from roboarc.contracts.senses import PostedReadings, SenseReport
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import Workflow
from roboarc.errors import MalformedWorkflow
from roboarc.senses.intake import parse_readings
from roboarc.support.tasks import in_a_polite_thread
from roboarc.workflow.files import parse_workflow

T = TypeVar("T")

SMALL_BODY_BYTES = 4096  # About a millisecond of work, and room for any likely stop workflow.


class Compute(Protocol):
    """Calls a function whose cost grows with the request's body, in a thread if need be.

    The function must not use Trio or change the host. `long` says that it may take long although
    the body is small.
    """

    def __call__(self, work: Callable[[], T], /, *, long: bool = False) -> Awaitable[T]: ...


@dataclass(frozen=True)
class RouteRequest:
    """One request, decoded into the types that its route declares."""

    who: str  # The sender, as the log names it.
    role: Role
    path: Mapping[str, str]
    query: Any
    body: Any
    inputs: Mapping[str, str]
    compute: Compute
    headers: Mapping[str, str]  # Only those that the route declares.
    arrived_at: float  # On Trio's clock. Long ago, if the host was frozen meanwhile.


@dataclass(frozen=True)
class Route:
    """One HTTP route: its method and path, its handler, and the types that it takes and gives.

    `handler` returns a value of the type `reply`, or its encoded bytes, whole or in chunks. It may
    be a plain function or an async one. A client that hangs up cannot interrupt a plain one, so
    every handler that stops the robot is plain.
    """

    method: str
    path: str
    handler: Callable[[RouteRequest], Any]
    summary: str
    reply: Any
    body: Any = None
    query: type[msgspec.Struct] | None = None
    named_body: Callable[[Any], bytes | None] | None = None
    """A function from the query to the stored body that it names, or to None if it names none."""
    for_operators: bool = False
    """Whether the operator's token may use it, although it is not a GET."""
    takes_inputs: bool = False
    headers: tuple[str, ...] = ()
    status: int = 200
    refusals: tuple[int, ...] = ()
    """The error statuses that the OpenAPI document lists for this route."""
    media_type: str = "application/json"

    @property
    def starts_a_run(self) -> bool:
        return self.status == 201


class Refusal(Exception):
    """An error reply: its HTTP status and its `detail`."""

    def __init__(self, status: int, detail: str | ValidationReport | list[BadInput]) -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail


def bad_input(kind: str, location: list[str], message: str, given: str | None = None) -> Refusal:
    """Return a 422 about one part of a request, such as the location `["query", "limit"]`."""
    return Refusal(422, [BadInput(type=kind, loc=location, msg=message, input=given)])


def decode_query(arguments: MultiDict[str, str], query_type: type[msgspec.Struct]) -> Any:
    """Decode the parameters that `query_type` declares, and ignore others. A bad one is a 422."""
    values = {}
    for parameter in msgspec.structs.fields(query_type):
        if parameter.name in arguments:
            text = _only_value(arguments, parameter.name)
            value = as_number(text) if takes_milliseconds(parameter.name, parameter.type) else text
            try:
                values[parameter.name] = convert(value, parameter.type, strict=False)
            except Misfit as misfit:
                message = f"{parameter.name}: {misfit}"
                raise bad_input("value_error", ["query", parameter.name], message, text) from None
    return query_type(**values)


def decode_inputs(arguments: MultiDict[str, str]) -> dict[str, str]:
    """Return the workflow's inputs from a query's `input.NAME` parameters, as text by name."""
    return {
        name.removeprefix(INPUT_PREFIX): _only_value(arguments, name)
        for name in arguments
        if name.startswith(INPUT_PREFIX)
    }


def has_inputs_in_body(arguments: MultiDict[str, str], route: Route) -> bool:
    """Return whether the query has `inputs=body`. It may then have no input of its own."""
    if not (route.takes_inputs and "inputs" in arguments):
        return False
    if _only_value(arguments, "inputs") != "body" or decode_inputs(arguments):
        message = f"give either inputs=body, or each input as {INPUT_PREFIX}NAME=VALUE"
        raise bad_input("value_error", ["query", "inputs"], message)
    return True


def unwrap(content: bytes) -> tuple[bytes, dict[str, str]]:
    """Return the workflow of a `WithInputs` body, and its inputs as a query would give them."""
    body = decode_body(content, WithInputs)
    texts = {name: bytes(value).decode() for name, value in body.inputs.items()}
    quoted = {name: decode_body(it.encode(), str) for name, it in texts.items() if it[0] == '"'}
    return bytes(body.workflow), texts | quoted


def refuse_unknown_parameters(arguments: MultiDict[str, str], route: Route) -> None:
    """Raise a 422 for a query parameter that the route does not declare.

    A misspelt `lease_ms` must not start a run that has no dead man's switch.
    """
    known = route.query.__struct_fields__ if route.query else ()
    for name in arguments:
        is_input = name == "inputs" or name.startswith(INPUT_PREFIX)
        if name not in known and not (route.takes_inputs and is_input):
            message = f"unknown query parameter {name!r}.{did_you_mean(name, known)}"
            raise bad_input("extra_forbidden", ["query", name], message)


def _only_value(arguments: MultiDict[str, str], name: str) -> str:
    if len(arguments.getlist(name)) > 1:
        raise bad_input("value_error", ["query", name], f"{name} is given more than once")
    return arguments[name]


def body_of(route: Route, query: Any, sent: bytes) -> bytes:
    """Return the body that the query names, or else the one that was sent. Both is a 422."""
    named = route.named_body(query) if route.named_body else None
    if named and sent.strip():
        raise bad_input("value_error", ["body"], "send a workflow or name one, but not both")
    return named or sent


def decode_body(content: bytes, body_type: Any) -> Any:
    """Decode a JSON body into `body_type`. Raise a 422 if it does not fit."""
    try:
        if body_type is Workflow:
            return parse_workflow(content)
        if body_type in (PostedReadings, SenseReport):  # The board checks each reading separately.
            return parse_readings(content)
        return decode(content.decode("utf-8-sig"), body_type)
    except msgspec.DecodeError as error:
        raise bad_input(
            "value_error", ["body"], _non_finite_message(content) or str(error)
        ) from None
    except (MalformedWorkflow, UnicodeError) as error:
        raise bad_input("value_error", ["body"], str(error)) from None
    except RecursionError:
        raise bad_input("value_error", ["body"], "the body is nested too deeply") from None


def _non_finite_message(content: bytes) -> str | None:
    """Return a message that names the key whose value is NaN or Infinity, if there is one.

    Python writes these into JSON, and msgspec would report only the position of a bad byte.
    """
    with suppress(ValueError, RecursionError, AttributeError):
        for name, value in json.loads(content).items():
            if isinstance(value, float) and not math.isfinite(value):
                return f"{quote(name)} must be a finite number, not {json.dumps(value)}"
    return None


class BodyParser:
    """Decides where a body is parsed and checked, so that no body holds up a stop.

    A small body is handled at once, on the Trio thread. Large ones go to a thread, one at a time.
    """

    def __init__(self) -> None:
        self._lock = trio.Lock()

    @asynccontextmanager
    async def for_body(self, content: bytes) -> AsyncIterator[Compute]:
        """Give the `Compute` for one request. With a large body, first wait for the lock."""
        if len(content) <= SMALL_BODY_BYTES:
            yield self._at_once
        else:
            # Held for the whole request, so that only one large body is in memory in parsed form.
            async with self._lock:
                yield _in_thread

    async def _at_once(self, work: Callable[[], T], *, long: bool = False) -> T:
        if not long:
            return work()
        async with self._lock:
            return await _in_thread(work)


async def _in_thread(work: Callable[[], T], *, long: bool = True) -> T:
    """Call `work` in a thread. `long` only matches `Compute`."""
    return await in_a_polite_thread(work)


_PATH_PARAMETER = re.compile(r"<(\w+)>")
_INPUTS_PARAMETER = {
    "name": "inputs",
    "in": "query",
    "description": f"The workflow's inputs, each as `{INPUT_PREFIX}NAME=VALUE`. With `inputs=body`"
    ' in their place, the body is `{"inputs": {…}, "workflow": {…}}`.',
    "explode": True,
    "schema": {
        "type": "object",
        "patternProperties": {f"^{re.escape(INPUT_PREFIX)}": {"type": "string"}},
        "additionalProperties": False,
    },
}


def openapi_document(routes: Sequence[Route]) -> dict[str, Any]:
    """Build the OpenAPI document from the routes and the types that they declare."""
    types = [Problem]
    for route in routes:
        types += [route.reply, route.body, *(field.type for field in _query_fields(route))]
    found, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(types, found, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        path = API_ROOT + _PATH_PARAMETER.sub(r"{\1}", route.path)
        paths.setdefault(path, {})[route.method.lower()] = _operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "RoboArc", "version": version("roboarc")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{}, {"token": []}],
    }


def _operation(route: Route, schemas: dict[Any, Any]) -> dict[str, Any]:
    def content(body_type: Any, media_type: str = "application/json") -> dict[str, Any]:
        return {"content": {media_type: {"schema": schemas[body_type]}}}

    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in _PATH_PARAMETER.findall(route.path)
    ]
    parameters += [
        {"name": field.name, "in": "query", "schema": schemas[field.type]}
        for field in _query_fields(route)
    ]
    parameters += [
        {"name": name, "in": "header", "schema": {"type": "string"}} for name in route.headers
    ]
    if route.takes_inputs:
        parameters.append(_INPUTS_PARAMETER)
    replies = {route.status: content(route.reply, route.media_type)}
    replies |= dict.fromkeys(route.refusals, content(Problem))
    operation = {
        "summary": route.summary,
        "parameters": parameters,
        "responses": {
            **{
                str(status): {"description": HTTPStatus(status).phrase, **reply}
                for status, reply in replies.items()
            },
            "4XX": {"description": "Bad input, a limit, or no access", **content(Problem)},
        },
    }
    if route.body is not None:
        operation["requestBody"] = {"required": not route.named_body, **content(route.body)}
    return operation


def _query_fields(route: Route) -> tuple[msgspec.structs.FieldInfo, ...]:
    return msgspec.structs.fields(route.query) if route.query else ()
