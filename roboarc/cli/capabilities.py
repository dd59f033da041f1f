"""`roboarc capabilities`"""

from collections.abc import Iterator

import click

from roboarc.cli import checking
from roboarc.contracts.base import encode
from roboarc.contracts.manifest import ValueSpec
from roboarc.host import offered
from roboarc.robot.capability import Capability
from roboarc.robot.plugins import load_profile


@click.command("capabilities")
@click.option(
    "--profile", "profile_id", metavar="ID", default="mock", show_default=True, help="The robot."
)
@click.option("--json", "as_json", is_flag=True, help="Print the manifests themselves.")
def command(profile_id: str, as_json: bool) -> None:
    """List what a robot can do, with each capability's arguments and outputs."""
    profile = offered(load_profile(profile_id))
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
        yield f"  out  {name}: {spec.type}"


def _describe_input(spec: ValueSpec) -> str:
    parts = [" | ".join(map(str, spec.enum)) if spec.enum else spec.type]
    if spec.minimum is not None:
        parts.append(f"at least {spec.minimum:.15g}")
    if spec.maximum is not None:
        parts.append(f"at most {spec.maximum:.15g}")
    if spec.default is not None:
        parts.append(f"default {encode(spec.default).decode()}")
    elif spec.required:
        parts.append("required")
    return ", ".join(parts) + (f". {spec.description}" if spec.description else "")
