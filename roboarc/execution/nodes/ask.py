"""ask: waits for a person's answer, and holds nothing.

A paused run takes an answer, but acts on it only once it continues.
"""

import math
from collections.abc import Mapping
from typing import Any

import trio
from msgspec.structs import asdict

from roboarc.contracts.prompts import Answered, Prompt
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.text import clip
from roboarc.contracts.workflow import AskNode
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import CANCELED, Outcome


async def run(node: AskNode, frame: Frame, said: Mapping[str, Any]) -> Outcome:
    journal, prompts = frame.journal, frame.rig.prompts
    prompt_id = f"{journal.run_id}.{journal.last_seq + 1}"
    prompt = Prompt(prompt_id, journal.run_id, node.id, clip(node.text), node.choices)
    asked = {"prompt_id": prompt.id, "text": prompt.text, "choices": prompt.choices}
    frame.announce(node, {**said, **asked})
    output: dict[str, Any] = {}
    answered, waiting = trio.Event(), trio.CancelScope()

    def take(answer: Answered) -> None:
        output.update(answer=answer.answer, answered_by=answer.answered_by)
        frame.emit("node.answered", node, asdict(answer))
        answered.set()

    def withdraw(_: str) -> None:
        prompts.close(prompt.id, "it was withdrawn")
        frame.rig.pacer.in_turn(waiting.cancel)

    prompts.open(prompt, take)
    with waiting, frame.pause.idle(frame.stop), frame.stop.listening(withdraw):
        with frame.pause.timer(node.timeout_ms or math.inf):
            await answered.wait()
        prompts.close(prompt.id, "its time ran out")
        if output:
            await frame.pause.over()
    if output:
        frame.publish(node, output)
        return Outcome(State.SUCCEEDED, output)
    if frame.stopping:
        return CANCELED
    message = f"Nobody answered {node.id!r} within {node.timeout_ms} ms."
    error = ErrorInfo("no_answer", message, {"timeout_ms": node.timeout_ms})
    return Outcome(State.TIMED_OUT, error=error)
