"""A person who answers a workflow's prompts as a test's script says."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat

from roboarc.contracts.text import did_you_mean
from roboarc.contracts.workflow import AskNode, Workflow, local, walk
from roboarc.errors import RoboArcError

Answers = Mapping[str, str | Sequence[str | None] | None]


def answers_by_node(given: Answers, workflow: Workflow) -> dict[str, Iterator[str | None]]:
    """Raises `RoboArcError` for a name that is no `ask`, or an answer that is not a choice."""
    asks = [node for node in walk(workflow.workflow) if isinstance(node, AskNode)]
    by_node = {}
    for name, answers in given.items():
        named = [ask for ask in asks if name in (ask.id, local(ask.id))]
        if not named:
            hint = did_you_mean(name, (ask.id for ask in asks))
            raise RoboArcError(f"the workflow has no ask {name!r}.{hint}")
        in_turn: Iterator[str | None]
        if isinstance(answers, str) or not isinstance(answers, Sequence):
            listed, in_turn = [answers], repeat(answers)
        else:
            listed, in_turn = list(answers), iter(answers)
        for ask in named:
            for answer in set(listed) - {None, *ask.choices}:
                raise RoboArcError(f"{answer!r} is not a choice of {ask.id!r}: {ask.choices}")
            by_node[ask.id] = in_turn
    return by_node
