"""`roboarc fleet`: the group of verbs for many robots at once."""

import click

from roboarc.cli.fleet import hosts, missions


@click.group("fleet")
def fleet_command() -> None:
    """Watch and stop many robots, and hand missions to whichever is free.

    `status` and `stop` go straight to the hosts. The others need Temporal, and the fleet extra.
    """


for verb in (*hosts.VERBS, *missions.VERBS):
    fleet_command.add_command(verb)
