"""`roboarc capabilities`"""

from collections.abc import Iterator
from pathlib import Path

import click

from roboarc.cli.authoring import checking
from roboarc.cli.flags import options
from roboarc.contracts.base import encode
from roboarc.contracts.manifest import ValueSpec, type_name
from roboarc.opening import offered
from roboarc.robot.capability import Capability
from roboarc.robot.plugins import load_config, load_profile


@click.command("capabilities")
@click.option(
    "--profile", "profile_id", metavar="ID", default="mock", show_default=True, help="The robot."
)
@options.config_option
@click.option("--json", "as_json", is_flag=True, help="Print the manifests themselves.")
def command(profile_id: str, profile_config: Path | None, as_json: bool) -> None:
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
