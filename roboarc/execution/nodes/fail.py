"""fail: ends as `failed`, with a reason that `errors` can name."""

from roboarc.contracts.workflow import FailNode
from roboarc.execution.outcome import Outcome, failed


async def run(node: FailNode) -> Outcome:
    message = node.message or f"Node {node.id!r} failed the workflow: {node.reason}."
    return failed("workflow_failed", message, reason=node.reason)
