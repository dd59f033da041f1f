"""`--answer`: what to answer to a workflow's `ask` nodes, given beforehand."""

from collections.abc import Mapping

import click

from roboarc.cli.flags.options import split_assignments
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import Workflow, asks_in, local
from roboarc.errors import RoboArcError
from roboarc.execution.prompts import check_choice

answer_option = click.option(
    "--answer",
    "answers",
    metavar="NODE=CHOICE",
    multiple=True,
    callback=split_assignments,
    help="Answer this `ask` node, each time that it asks. May be repeated.",
)


def answers_by_node(workflow: Workflow, given: Mapping[str, str]) -> dict[str, str]:
    """NODE is a whole id such as `visit/handover`, or else its last part, in any call."""
    asks = list(asks_in(workflow.workflow))
    names = {name for node in asks for name in (node.id, local(node.id))}
    for name in given.keys() - names:
        listed = f" It has {', '.join(quote(node.id) for node in asks)}." if asks else ""
        hint = did_you_mean(name, sorted(names)) or listed
        raise RoboArcError(f"--answer: the workflow has no `ask` node {quote(name)}.{hint}")
    answers = {}
    for node in asks:
        if (choice := given.get(node.id, given.get(local(node.id)))) is not None:
            try:
                check_choice(choice, node.choices)
            except RoboArcError as error:
                raise RoboArcError(f"--answer {node.id}: {error}") from None
            answers[node.id] = choice
    return answers
