"""The verbs that write and check a workflow. None of them opens a robot."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import click

from roboarc.assembly import offered
from roboarc.cli import checking
from roboarc.cli.checking import echo_json
from roboarc.cli.flags import options
from roboarc.cli.flags.options import GivenInputs, input_options
from roboarc.contracts.base import encode
from roboarc.contracts.manifest import ValueSpec, type_name
from roboarc.contracts.text import did_you_mean, printable, quote
from roboarc.errors import RoboArcError
from roboarc.robot.plugins import load_config, load_profile, profile_ids
from roboarc.robot.profile import Capability
from roboarc.support.files import read_text
from roboarc.workflow.files import bundled, load_workflow
from roboarc.workflow.schema import editor_schema

# `roboarc example`


@click.command("example")
@click.argument("name", required=False)
def example_command(name: str | None) -> None:
    """List the bundled workflows, or print the one called NAME.

    To start from one: roboarc example patrol > my-patrol.json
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


# `roboarc profiles`


@click.command("profiles")
def profiles_command() -> None:
    """List the installed profiles: the robots that --profile can choose."""
    ids = profile_ids()
    for profile_id in ids:
        try:
            description = load_profile(profile_id).title
        except RoboArcError as error:
            description = str(error)
        click.echo(printable(f"{profile_id:{max(map(len, ids))}}  {description}"))


# `roboarc capabilities`


@click.command("capabilities")
@click.option(
    "--profile", "profile_id", metavar="ID", default="mock", show_default=True, help="The robot."
)
@options.config_option
@click.option("--json", "as_json", is_flag=True, help="Print the manifests themselves.")
def capabilities_command(profile_id: str, profile_config: Path | None, as_json: bool) -> None:
    """List what a robot can do, with each capability's arguments and outputs."""
    profile = load_profile(profile_id)
    if profile_config or profile.derive:  # Any other is listed without the settings that it needs.
        profile, _ = load_config(profile, profile_config)
    profile = offered(profile)
    if as_json:
        checking.echo_json(profile.manifests)
    else:
        click.echo("\n\n".join("\n".join(_describe(each)) for each in profile.capabilities))


def _describe(capability: Capability) -> Iterator[str]:
    manifest = capability.manifest
    yield f"{click.style(str(manifest.ref), bold=True)}  {manifest.title}"
    if manifest.description:
        yield click.wrap_text(manifest.description, initial_indent="  ", subsequent_indent="  ")
    traits = [
        "cancellable" if manifest.execution.cancellable else "not cancellable",
        f"deadline {manifest.execution.timeout_ms} ms",
    ]
    if resources := capability.all_resources:
        verb = "stops" if capability.stops else "may hold" if capability.claims else "holds"
        traits.append(f"{verb} {', '.join(resources)}")
    yield "  " + "; ".join(traits)
    for name, spec in manifest.inputs.items():
        yield f"  in   {name}: {_describe_input(spec)}"
    for name, spec in manifest.outputs.items():
        yield f"  out  {name}: {type_name(spec)}"


def _describe_input(spec: ValueSpec) -> str:
    parts = [" | ".join(map(str, spec.enum)) if spec.enum else type_name(spec)]
    if spec.minimum is not None:
        parts.append(f"at least {spec.minimum:.15g}")
    if spec.maximum is not None:
        parts.append(f"at most {spec.maximum:.15g}")
    if spec.default is not None:
        parts.append(f"default {encode(spec.default).decode()}")
    elif spec.required:
        parts.append("required")
    return ", ".join(parts) + (f". {spec.description}" if spec.description else "")


# `roboarc schema`


@click.command("schema")
def schema_command() -> None:
    """Print the JSON Schema of a workflow, for JSON and YAML and for every version.

    Save it as workflow.schema.json, and name it in a workflow's "$schema".
    """
    echo_json(editor_schema())


# `roboarc bundle`


@click.command("bundle")
@options.workflow_argument
def bundle_command(path: Path) -> None:
    """Print WORKFLOW as one JSON document: in the long form, with each file that it calls inside.

    That is what a host takes as a request's body.
    """
    echo_json(load_workflow(path))


# `roboarc validate`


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
    checked.findings.tell()


# `roboarc ros2`


@click.group("ros2")
def ros2_command() -> None:
    """Set up the ros2 profile."""


@ros2_command.command()
@click.option(
    "--python",
    metavar="PATH",
    default="python3",
    show_default=True,
    help="The Python that has rclpy.",
)
@click.option(
    "--seconds",
    type=click.IntRange(1, 600),
    default=5,
    show_default=True,
    metavar="N",
    help="How long to listen.",
)
def discover(python: str, seconds: int) -> None:
    """Print a starting settings file from the live ROS graph. It sends no goal."""
    # By name, since the runtime itself depends on no robot.
    click.echo(import_module("roboarc_profiles.ros2.discover").discover(python, seconds), nl=False)
