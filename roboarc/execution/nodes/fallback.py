"""fallback: in order, for as long as each child fails or times out with its end observed."""

from roboarc.contracts.workflow import ERROR_FIELDS, FallbackNode, local
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import Outcome


async def run(node: FallbackNode, frame: Frame) -> Outcome:
    given = frame.values.given
    for child in node.children:
        if "error" in (earlier := given.get(local(child.id), {})):  # From a loop's last lap.
            frame.publish(child, {**earlier, "error": None})
    for child in node.children:
        outcome = await frame.execute(child)
        if outcome.error:
            error = {name: getattr(outcome.error, name) for name in ERROR_FIELDS}
            frame.publish(child, {**given.get(local(child.id), {}), "error": error})
        if not outcome.recoverable_from(node.errors) or child is node.children[-1]:
            break
        await frame.sit_out_pause()  # Here, so that a cancel in the pause does not hide this end.
        if frame.stopping:
            break
    return outcome
