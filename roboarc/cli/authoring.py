"""The verbs that write and check a workflow: example, schema, bundle, validate and show."""

from pathlib import Path

import click

from roboarc.cli import checking
from roboarc.cli.flags import options
from roboarc.cli.flags.options import GivenInputs, input_options
from roboarc.contracts.text import did_you_mean, quote
from roboarc.errors import RoboArcError
from roboarc.support.files import read_text
from roboarc.view import mission
from roboarc.view.phrases import titles_of
from roboarc.workflow.files import bundled, load_workflow
from roboarc.workflow.schema import editor_schema
from roboarc.workflow.source import in_order


@click.command("example")
@click.argument("name", required=False)
def example_command(name: str | None) -> None:
    """List the bundled workflows, or print the one called NAME.

    To start from one: roboarc example delivery-round > round.yaml

    Any of them can be saved as .yaml, since the few that are JSON are YAML too.
    """
    examples = bundled()
    if name is None:
        width = max(map(len, examples))
        for example, path in examples.items():
            workflow = load_workflow(path)
            click.echo(f"{example:{width}}  {workflow.profile_id or 'mock':24}  {workflow.name}")
    elif name in examples:
        click.echo(read_text(examples[name]), nl=False)
    else:
        hint = did_you_mean(name, examples) or " `roboarc example` lists them."
        raise RoboArcError(f"there is no example {quote(name)}.{hint}")


@click.command("schema")
def schema_command() -> None:
    """Print the JSON Schema of a workflow, for JSON and YAML and for every version.

    Save it as workflow.schema.json, and name it in a workflow's "$schema".
    """
    checking.echo_json(editor_schema())


@click.command("bundle")
@options.workflow_argument
def bundle_command(path: Path) -> None:
    """Print WORKFLOW as one JSON document: in the long form, with each file that it calls inside.

    That is what a host takes as a request's body.
    """
    checking.echo_json(load_workflow(path))


@click.command("validate")
@options.workflow_argument
@options.profile_options
@input_options
def validate_command(
    path: Path, profile_id: str | None, profile_config: Path | None, given: GivenInputs
) -> None:
    """Check WORKFLOW against a robot, and print the report. Connects to nothing.

    Exits 0 if it is valid, and 2 if not.
    """
    checked = checking.check_file(path, profile_id, profile_config, given, needs_inputs=False)
    checking.echo_json(checked.findings.report)
    checked.findings.print_or_raise()


@click.command("show")
@options.workflow_argument
@options.profile_options
@click.option("--mermaid", is_flag=True, help="Print it as a diagram, in Mermaid's language.")
def show_command(
    path: Path, profile_id: str | None, profile_config: Path | None, mermaid: bool
) -> None:
    """Print WORKFLOW in the plain words of the operator's page, with all that it calls.

    Connects to nothing. If this robot could not run it, warnings say why.
    """
    checked = checking.check_file(
        path, profile_id, profile_config, GivenInputs({}, None), needs_inputs=False
    )
    profile, findings = checked.profile, checked.findings
    titles = titles_of(profile.manifests)
    write = mission.as_mermaid if mermaid else mission.as_text
    try:
        click.echo(write(checked.workflow, titles, profile.display_name or profile.id))
    except ValueError:  # A malformed binding, which validation has found, and can point to.
        findings.print_or_raise()
        raise
    for mistake in in_order(map(findings.locate, findings.report.issues)):
        click.echo(f"warning: {mistake}", err=True)
