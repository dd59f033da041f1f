"""The flag that names a fleet's file.

It reads this environment variable:

- `ROBOARC_FLEET`: The fleet's file, for a `roboarc fleet` verb that is not given `--fleet`.
"""

from functools import partial

import click

from roboarc.cli.flags.options import FILE
from roboarc.fleet.file import read_fleet

_option = partial(
    click.option,
    "--fleet",
    type=FILE,
    metavar="FILE",
    envvar="ROBOARC_FLEET",
    show_envvar=True,
    required=True,
    help="The fleet's file.",
)
fleet_path_option = _option("path")
fleet_option = _option(
    "fleet",
    callback=lambda context, _, path: None if context.resilient_parsing else read_fleet(path),
)
