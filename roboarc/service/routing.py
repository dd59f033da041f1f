"""A route is declared once, and that drives its decoding, its errors and the OpenAPI document."""

import json
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from werkzeug.datastructures import MultiDict

from roboarc.contracts.api import INPUT_PREFIX, BadInput
from roboarc.contracts.decoding import Misfit, convert, decode
from roboarc.contracts.reports import ValidationReport
from roboarc.contracts.senses import PostedReadings, SenseReport
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import Workflow
from roboarc.errors import MalformedWorkflow
from roboarc.senses.intake import parse_readings
from roboarc.service.effort import Compute
from roboarc.workflow.files import parse_workflow


class Refusal(Exception):
    """An error reply: its HTTP status and its `detail`."""

    def __init__(self, status: int, detail: str | ValidationReport | list[BadInput]) -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail


@dataclass(frozen=True)
class RouteRequest:
    """One request, decoded into the types that its route declares."""

    who: str
    path: Mapping[str, str]
    query: Any
    body: Any
    inputs: Mapping[str, str]
    compute: Compute
    headers: Mapping[str, str]  # Those of the route's that were sent.
    arrived_at: float  # On Trio's clock. Long ago, if the host was frozen meanwhile.


@dataclass(frozen=True)
class Route:
    """`handler` returns a `reply`, or its encoded bytes, whole or in chunks.

    It may be a plain function or an async one. A plain one cannot be interrupted by a client
    that hangs up, so whatever stops the robot is plain.
    """

    method: str
    path: str
    handler: Callable[[RouteRequest], Any]
    summary: str
    reply: Any
    body: Any = None
    query: type[msgspec.Struct] | None = None
    named_body: Callable[[Any], bytes | None] | None = None
    """Gives the body that a query names in place of sending it, if it names one."""
    for_operators: bool = False
    """Whether the operator's token may use it, although it is no GET."""
    takes_inputs: bool = False
    headers: tuple[str, ...] = ()
    status: int = 200
    refusals: tuple[int, ...] = ()
    media_type: str = "application/json"


def bad_input(kind: str, place: list[str], message: str, given: str | None = None) -> Refusal:
    return Refusal(422, [BadInput(type=kind, loc=place, msg=message, input=given)])


def body_of(route: Route, query: Any, sent: bytes) -> bytes:
    named = route.named_body(query) if route.named_body else None
    if named and sent.strip():
        raise bad_input("value_error", ["body"], "send a workflow or name one, but not both")
    return named or sent


def decode_body(content: bytes, body_type: Any) -> Any:
    try:
        if body_type is Workflow:
            return parse_workflow(content)
        if body_type in (PostedReadings, SenseReport):  # The board checks each by itself.
            return parse_readings(content)
        return decode(content.decode("utf-8-sig"), body_type)
    except msgspec.DecodeError as error:
        raise bad_input("value_error", ["body"], _no_number(content) or str(error)) from None
    except (MalformedWorkflow, UnicodeError) as error:
        raise bad_input("value_error", ["body"], str(error)) from None
    except RecursionError:
        raise bad_input("value_error", ["body"], "the body is nested too deeply") from None


def _no_number(content: bytes) -> str | None:
    """Python writes NaN and Infinity into JSON, where msgspec would name only their byte."""
    with suppress(ValueError, RecursionError, AttributeError):
        for name, value in json.loads(content).items():
            if isinstance(value, float) and not math.isfinite(value):
                return f"{quote(name)} must be a finite number, not {json.dumps(value)}"
    return None


def decode_query(arguments: MultiDict[str, str], query_type: type[msgspec.Struct]) -> Any:
    values = {}
    for parameter in msgspec.structs.fields(query_type):
        if parameter.name in arguments:
            text = _only_value(arguments, parameter.name)
            try:
                values[parameter.name] = convert(text, parameter.type, strict=False)
            except Misfit as misfit:
                message = f"{parameter.name}: {misfit}"
                raise bad_input("value_error", ["query", parameter.name], message, text) from None
    return query_type(**values)


def decode_inputs(arguments: MultiDict[str, str]) -> dict[str, str]:
    return {
        name.removeprefix(INPUT_PREFIX): _only_value(arguments, name)
        for name in arguments
        if name.startswith(INPUT_PREFIX)
    }


def refuse_unknown_parameters(arguments: MultiDict[str, str], route: Route) -> None:
    """A misspelt `lease_ms` must not start a run that has no dead man's switch."""
    known = route.query.__struct_fields__ if route.query else ()
    for name in arguments:
        if name not in known and not (route.takes_inputs and name.startswith(INPUT_PREFIX)):
            message = f"unknown query parameter {name!r}.{did_you_mean(name, known)}"
            raise bad_input("extra_forbidden", ["query", name], message)


def _only_value(arguments: MultiDict[str, str], name: str) -> str:
    if len(arguments.getlist(name)) > 1:
        raise bad_input("value_error", ["query", name], f"{name} is given more than once")
    return arguments[name]
