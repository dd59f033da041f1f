"""`roboarc validate`"""

from pathlib import Path

import click

from roboarc.cli import checking, options
from roboarc.preflight import load_workflow, parse_inputs


@click.command("validate")
@options.workflow_argument
@options.profile_options
@options.set_option
def command(
    path: Path, profile_id: str | None, profile_config: Path | None, input_texts: dict[str, str]
) -> None:
    """Check WORKFLOW against a robot, and print the report. Connects to nothing.

    Exits 0 if it is valid, and 2 if not.
    """
    workflow = load_workflow(path)
    profile, settings = options.choose_profile(profile_id, profile_config, workflow)
    inputs = parse_inputs(workflow, input_texts) if input_texts else None
    report = checking.check(workflow, profile, settings, inputs)
    checking.echo_json(report)
    if not report.valid:
        raise checking.as_error(path, report)
