"""The verbs about a kind of robot: profiles, capabilities, ros2 and sim."""

import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import click

from roboarc.assembly import offered
from roboarc.cli import checking
from roboarc.cli.flags import options
from roboarc.contracts.base import encode
from roboarc.contracts.manifest import ValueSpec, type_name
from roboarc.contracts.text import printable
from roboarc.errors import RoboArcError, require_extra
from roboarc.robot.plugins import load_config, load_profile, profile_ids
from roboarc.robot.profile import Capability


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


@click.command("capabilities")
@click.option(
    "--profile", "profile_id", metavar="ID", default="mock", show_default=True, help="The robot."
)
@options.config_option
@click.option("--json", "as_json", is_flag=True, help="Print the manifests themselves.")
def capabilities_command(profile_id: str, profile_config: Path | None, as_json: bool) -> None:
    """List what a robot can do, with each capability's arguments and outputs."""
    profile = load_profile(profile_id)
    # A profile with fixed capabilities is listed even if it would need settings to open.
    if profile_config or profile.derive:
        profile, _ = load_config(profile, profile_config)
    profile = offered(profile)
    if as_json:
        checking.echo_json(profile.manifests)
    else:
        click.echo(
            "\n\n".join("\n".join(_describe_capability(each)) for each in profile.capabilities)
        )


def _describe_capability(capability: Capability) -> Iterator[str]:
    manifest = capability.manifest
    yield f"{click.style(str(manifest.ref), bold=True)}  {manifest.title}"
    if manifest.description:
        yield click.wrap_text(manifest.description, initial_indent="  ", subsequent_indent="  ")
    traits = [
        "cancellable" if manifest.execution.cancellable else "not cancellable",
        f"deadline {manifest.execution.timeout_ms} ms",
    ]
    if capability.resumable:
        traits.append("resumable")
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


@click.group("sim")
def sim_command() -> None:
    """Run a simulated robot for its vendor's SDK."""


@sim_command.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=50051,
    show_default=True,
    help="The port on 127.0.0.1. 0 takes a free one.",
)
def reachy2(port: int) -> None:
    """Serve a MuJoCo Reachy 2 to reachy2-sdk, until Ctrl-C."""
    require_extra("sim", needed_by="roboarc sim reachy2")
    # By name, since the runtime itself depends on no robot.
    server = import_module("roboarc_profiles.reachy2.endpoint.server")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), server.open_endpoint(port) as endpoint:
        click.echo(f"A simulated Reachy 2 listens at 127.0.0.1:{endpoint.port}")
        while True:
            time.sleep(1)
