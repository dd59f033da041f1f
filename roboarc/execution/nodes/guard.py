"""guard: its child runs only while a condition holds.

Once it has tripped, nothing inside it moves again: cleanups there are cut, as after a stop-all.
"""

from msgspec.structs import replace

from roboarc.contracts.senses import Breach
from roboarc.contracts.workflow import GuardNode
from roboarc.execution import conditions
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import Outcome, decide, failed
from roboarc.stop_signal import StopSignal


async def run(node: GuardNode, frame: Frame) -> Outcome:
    board = frame.rig.senses
    breach = conditions.breach(node.condition, frame)
    frame.announce(node, {"readings": board.readings_of(node.condition)})
    if breach:
        return _tripped(node, breach)

    def check() -> None:
        nonlocal breach
        if guarded.halt.reason is None and (found := conditions.breach(node.condition, frame)):
            breach = found
            frame.journal.log(node.id, "warning", _message(node, found), readings=found.readings)
            # The halt comes first, so that a cleanup's stop capabilities know they are spared.
            guarded.halt.fire(f"guard {node.id!r}")
            guarded.stop.fire("guard_tripped")

    with frame.branch() as branch:
        guarded = replace(branch, halt=StopSignal(), outer_halts=(*frame.outer_halts, frame.halt))
        with frame.halt.listening(guarded.halt.fire), board.watching(node.condition, check):
            outcome = await guarded.execute(node.child)
    if breach is None:
        return outcome
    return decide(_tripped(node, breach, child=outcome.summary()), [outcome])


def _tripped(node: GuardNode, breach: Breach, **details: object) -> Outcome:
    message = _message(node, breach)
    return failed(
        "guard_tripped", message, reason=breach.reason, readings=breach.readings, **details
    )


def _message(node: GuardNode, breach: Breach) -> str:
    return f"Guard {node.id!r} tripped: {breach.message}."
