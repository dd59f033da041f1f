"""`roboarc profiles`"""

import click

from roboarc.contracts.text import printable
from roboarc.errors import RoboArcError
from roboarc.robot.plugins import load_profile, profile_ids


@click.command("profiles")
def command() -> None:
    """List the installed profiles: the robots that --profile can choose."""
    ids = profile_ids()
    for profile_id in ids:
        try:
            description = load_profile(profile_id).title
        except RoboArcError as error:
            description = str(error)
        click.echo(printable(f"{profile_id:{max(map(len, ids))}}  {description}"))
