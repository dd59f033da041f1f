"""The outcome of an invocation, from what was and was not observed."""

from collections.abc import Sequence
from typing import Any, Protocol

import msgspec

from roboarc.contracts.base import encode
from roboarc.contracts.resources import Quarantine
from roboarc.contracts.results import CapabilityResult, ErrorInfo, State
from roboarc.contracts.text import clip, printable, quote
from roboarc.execution.outcome import CANCELED, Outcome, failed
from roboarc.preflight.values import check_values
from roboarc.robot.context import Link

_STATES = {
    "success": State.SUCCEEDED,
    "failure": State.FAILED,
    "canceled": State.CANCELED,
    "timeout": State.TIMED_OUT,
}
_decode_result = msgspec.json.Decoder(CapabilityResult).decode


class Call(Link, Protocol):
    resources: Sequence[str]
    timeout_ms: int


def checked(result: object) -> CapabilityResult:
    """A handler's answer as plain JSON data of our own. Raises if it is no terminal result."""
    if not isinstance(result, CapabilityResult):
        raise TypeError(f"the handler returned {quote(result)}, not a CapabilityResult")
    if result.error is not None and result.error.unconfirmed:
        raise RuntimeError(result.error.message)
    return _decode_result(encode(result))


def observed(call: Call, result: CapabilityResult) -> Outcome:
    if call.cancel.reason == "timeout":
        return _timed_out(call, disposition=call.disposition, terminal_status=result.status)
    if result.status == "success" and (
        issues := check_values(call.manifest.outputs, result.output, "output", call.node_id)
    ):
        message = f"{call.manifest.ref} broke its manifest. {issues[0].message}"
        return failed("adapter_contract_violation", message, issues=issues)
    return Outcome(_STATES[result.status], result.output, result.error)


def never_started(call: Call) -> Outcome:
    """It was still waiting for its resources."""
    if call.cancel.reason == "timeout":
        return _timed_out(call, disposition=None, terminal_status=None, waiting_for=call.resources)
    return CANCELED


def quarantined(resource: str, cause: Quarantine) -> Outcome:
    message = f"{resource!r} is quarantined: {cause.cause} Look at the robot, then release it."
    return failed("resource_quarantined", message, resource=resource, cause=cause)


def incomplete(call: Call) -> Outcome:
    timed_out = call.cancel.reason == "timeout"
    message = (
        f"Node {call.node_id!r} was asked to stop{' at its deadline' if timed_out else ''},"
        f" and no end was seen within {call.cleanup_s * 1000:.0f} ms."
    )
    details = {"disposition": call.disposition, **_unconfirmed(call)}
    if timed_out:
        details["timeout_ms"] = call.timeout_ms
    return failed("cancellation_incomplete", message, **details)


def raised(call: Call, error: BaseException | None) -> ErrorInfo:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    name, text = type(error).__name__, clip(printable(str(error)))
    message = f"The adapter raised {name} in node {call.node_id!r}: {text.rstrip('.')}."
    details = {"exception_type": name, "message": text, **_unconfirmed(call)}
    return ErrorInfo("internal_error", message, details)


def _unconfirmed(call: Call) -> dict[str, Any]:
    return {"stop_confirmed": False, "node_id": call.node_id, "resources": list(call.resources)}


def _timed_out(call: Call, **details: Any) -> Outcome:
    message = f"Node {call.node_id!r} passed its deadline of {call.timeout_ms} ms."
    return Outcome(State.TIMED_OUT, error=ErrorInfo("capability_timeout", message, details))
