"""Executes one node: announces it, hands it to its type's interpreter, and reports its end."""

from collections.abc import Awaitable, Callable
from typing import Any

from roboarc.contracts.workflow import CapabilityNode, Node
from roboarc.execution.frame import Frame
from roboarc.execution.nodes import (
    branch,
    ensure,
    fallback,
    parallel,
    repeat,
    retry,
    sequence,
    timeout,
    wait,
)
from roboarc.execution.nodes.capability import Step
from roboarc.execution.outcome import CANCELED, Outcome

INTERPRETERS: dict[str, Callable[[Any, Frame], Awaitable[Outcome]]] = {
    "wait": wait.run,
    "sequence": sequence.run,
    "parallel_all": parallel.run_all,
    "race": parallel.run_race,
    "timeout": timeout.run,
    "retry": retry.run,
    "fallback": fallback.run,
    "repeat": repeat.run,
    "if": branch.run,
    "ensure": ensure.run,
}


async def interpret(node: Node, frame: Frame) -> Outcome:
    if frame.stopping:  # The one gate: nothing starts after a cancel, and it leaves no event.
        return CANCELED
    node_type = node.type
    started = {"node_type": node_type, "state": "running"}
    if isinstance(node, CapabilityNode):
        step = Step(node, frame)
        frame.emit("node.started", node, started | step.describe())
        outcome = await step.run()
    else:
        frame.emit("node.started", node, started)
        outcome = await INTERPRETERS[node_type](node, frame)
    finished = {
        "node_type": node_type,
        "state": outcome.state,
        "output": outcome.output,
        "error": outcome.error,
    }
    frame.emit("node.finished", node, finished)
    return outcome
