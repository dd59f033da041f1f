"""`roboarc bundle`"""

from pathlib import Path

import click

from roboarc.cli.authoring.checking import echo_json
from roboarc.cli.flags import options
from roboarc.reading import load_workflow


@click.command("bundle")
@options.workflow_argument
def command(path: Path) -> None:
    """Print WORKFLOW as one JSON document: in the long form, with each file that it calls inside.

    That is what a host takes as a request's body.
    """
    echo_json(load_workflow(path))
