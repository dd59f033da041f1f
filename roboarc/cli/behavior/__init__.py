"""`roboarc behavior`: the group of verbs that run and steer the behavior engine."""

import click

from roboarc.cli.behavior import engine_run
from roboarc.cli.behavior.shared import BehaviorGroup
from roboarc.cli.behavior.verbs import check, goto, list_behaviors, reload, run, sense, status, stop


@click.group("behavior", cls=BehaviorGroup)
def behavior_command() -> None:
    """Run and steer the behavior engine.

    Exits 1 for a mistake in the command or its files, and 2 if the engine or the robot is away.
    A flag that is given twice exits 2, as in every verb.
    """


@behavior_command.group()
def engine() -> None:
    """Run the engine."""


@behavior_command.group()
def rules() -> None:
    """Check a rules file."""


engine.add_command(engine_run.command)
rules.add_command(check)
for verb in (goto, run, stop, sense, reload):
    behavior_command.add_command(verb)
behavior_command.add_command(status)
behavior_command.add_command(list_behaviors)
