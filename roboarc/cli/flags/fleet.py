"""The flag that names a fleet's file."""

from pathlib import Path

import click

from roboarc.fleet.file import read_fleet

fleet_option = click.option(
    "--fleet",
    "fleet",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    envvar="ROBOARC_FLEET",
    required=True,
    callback=lambda context, _, path: None if context.resilient_parsing else read_fleet(path),
    help="The fleet's file. Default: ROBOARC_FLEET.",
)
