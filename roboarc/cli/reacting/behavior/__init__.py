"""`roboarc behavior`"""

import click

from roboarc.cli.reacting.behavior import engine_run, inspect, steer
from roboarc.cli.reacting.behavior.verb import Verbs


@click.group("behavior", cls=Verbs)
def command() -> None:
    """Run and steer the behavior engine.

    Exits 1 for a mistake in the command or its files, and 2 if the engine or the robot is away.
    A flag that is given twice exits 2, as in every verb.
    """


@command.group()
def engine() -> None:
    """Run the engine."""


@command.group()
def rules() -> None:
    """Check a rules file."""


engine.add_command(engine_run.command)
rules.add_command(inspect.check)
for verb in (steer.goto, steer.run, steer.stop, steer.sense, steer.reload):
    command.add_command(verb)
command.add_command(inspect.status)
command.add_command(inspect.list_behaviors)
