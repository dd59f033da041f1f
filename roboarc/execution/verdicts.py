"""The outcome of an invocation, from what was and was not observed."""

from typing import TYPE_CHECKING, Any

import msgspec

from roboarc.contracts.base import encode
from roboarc.contracts.resources import Owner, Quarantine, quarantine_message
from roboarc.contracts.results import CapabilityResult, ErrorInfo, State
from roboarc.contracts.text import quote
from roboarc.execution import faults
from roboarc.execution.outcome import CANCELED, Outcome, failed
from roboarc.preflight.values import check_values

if TYPE_CHECKING:
    from roboarc.execution.invocation import StepInvocation

_STATES = {
    "success": State.SUCCEEDED,
    "failure": State.FAILED,
    "canceled": State.CANCELED,
    "timeout": State.TIMED_OUT,
}
_decode_result = msgspec.json.Decoder(CapabilityResult).decode


def checked(result: object) -> CapabilityResult:
    """A handler's answer as plain JSON data of our own. Raises if it is no terminal result."""
    if not isinstance(result, CapabilityResult):
        raise TypeError(f"the handler returned {quote(result)}, not a CapabilityResult")
    if result.error is not None and result.error.unconfirmed:
        raise RuntimeError(result.error.message)
    return _decode_result(encode(result))


def shows_rest(step: "StepInvocation", result: CapabilityResult) -> bool:
    """Any result ends a motion. But a stop that did not succeed has not seen the robot at rest."""
    return not step.stops or result.status == "success"


def observed(step: "StepInvocation", result: CapabilityResult) -> Outcome:
    if not shows_rest(step, result):
        return _stop_failed(step, result)
    if step.cancel.reason == "timeout":
        return _timed_out(step, disposition=step.disposition, terminal_status=result.status)
    if result.status == "success" and (
        issues := check_values(step.manifest.outputs, result.output, "output", step.owner.node_id)
    ):
        message = f"{step.manifest.ref} broke its manifest. {issues[0].message}"
        return failed("adapter_contract_violation", message, issues=issues)
    return Outcome(_STATES[result.status], result.output, result.error)


def never_started(step: "StepInvocation") -> Outcome:
    """It was still waiting for its resources."""
    if step.cancel.reason == "timeout":
        return _timed_out(step, disposition=None, terminal_status=None, waiting_for=step.resources)
    return CANCELED


def quarantined(resource: str, cause: Quarantine) -> Outcome:
    message = quarantine_message(resource, cause)
    return failed("resource_quarantined", message, resource=resource, cause=cause)


def incomplete(step: "StepInvocation") -> Outcome:
    timed_out = step.cancel.reason == "timeout"
    message = (
        f"Node {step.owner.node_id!r} was asked to stop{' at its deadline' if timed_out else ''},"
        f" and no end was seen within {step.cleanup_s * 1000:.0f} ms."
    )
    details = {"disposition": step.disposition, **_unconfirmed(step)}
    if timed_out:
        details["timeout_ms"] = step.timeout_ms
    return failed("cancellation_incomplete", message, **details)


def raised(step: "StepInvocation", error: BaseException) -> ErrorInfo:
    error = faults.first_of(error)
    name, text = type(error).__name__, faults.text_of(error)
    message = f"The adapter raised {name} in node {step.owner.node_id!r}: {text.rstrip('.')}."
    details = {"exception_type": name, "message": text, **_unconfirmed(step)}
    return ErrorInfo("internal_error", message, details)


def interruption(by: Owner, reason: str) -> str:
    """Who cancelled a run, when it was another run's step."""
    what = "stop capability" if reason == "stop_capability" else "the unconfirmed step"
    return f"{what} {by.node_id!r} of {by.run_id}"


def _stop_failed(step: "StepInvocation", result: CapabilityResult) -> Outcome:
    error = result.error or ErrorInfo("cancellation_incomplete", "it was cancelled first.")
    message = f"The stop {step.owner.node_id!r} did not see the robot at rest: {error.message}"
    return failed(error.code, message, **error.details | _unconfirmed(step))


def _unconfirmed(step: "StepInvocation") -> dict[str, Any]:
    return {
        "stop_confirmed": False,
        "node_id": step.owner.node_id,
        "resources": list(step.resources),
    }


def _timed_out(step: "StepInvocation", **details: Any) -> Outcome:
    message = f"Node {step.owner.node_id!r} passed its deadline of {step.timeout_ms} ms."
    return Outcome(State.TIMED_OUT, error=ErrorInfo("capability_timeout", message, details))
