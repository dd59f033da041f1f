"""A question that an `ask` node puts to a person, and its answer."""

from roboarc.contracts.base import Contract
from roboarc.contracts.events import Event


class Prompt(Contract):
    """`id` fits this one question: no other run has it, and no other lap of a loop."""

    id: str
    run_id: str
    node_id: str
    text: str
    choices: list[str]


class Answer(Contract):
    answer: str


class Answered(Contract):
    prompt_id: str
    answer: str
    answered_by: str


def prompt_opened_by(event: Event) -> Prompt | None:
    """None unless the event is the start of an `ask`."""
    data = event.data
    if event.type == "node.started" and event.node_id and "prompt_id" in data:
        return Prompt(data["prompt_id"], event.run_id, event.node_id, data["text"], data["choices"])
    return None
