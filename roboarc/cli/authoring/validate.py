"""`roboarc validate`"""

from pathlib import Path

import click

from roboarc.cli.authoring import checking
from roboarc.cli.flags import options
from roboarc.cli.flags.inputs import GivenInputs, input_options


@click.command("validate")
@options.workflow_argument
@options.profile_options
@input_options
def command(
    path: Path, profile_id: str | None, profile_config: Path | None, given: GivenInputs
) -> None:
    """Check WORKFLOW against a robot, and print the report. Connects to nothing.

    Exits 0 if it is valid, and 2 if not.
    """
    checked = checking.check_file(path, profile_id, profile_config, given, needs_inputs=False)
    checking.echo_json(checked.findings.report)
    checked.findings.tell()
