"""The flags that several verbs share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from roboarc.contracts.base import DAY_MS
from roboarc.contracts.text import quote
from roboarc.contracts.workflow import Workflow
from roboarc.execution.runtime import DEFAULT_CLEANUP_MS
from roboarc.opening import offered
from roboarc.preflight import check_compatibility
from roboarc.robot.plugins import load_config, load_profile
from roboarc.robot.profile import Profile

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(path_type=Path, readable=False)

workflow_argument = click.argument("path", metavar="WORKFLOW", type=FILE)

profile_option = click.option(
    "--profile",
    "profile_id",
    metavar="ID",
    help="The robot. Default: the workflow's profile_id, or else mock.",
)

config_option = click.option(
    "--profile-config", type=FILE, metavar="FILE.toml", help="The profile's settings."
)

cleanup_option = click.option(
    "--cleanup-ms",
    type=click.IntRange(1, DAY_MS),
    default=DEFAULT_CLEANUP_MS,
    show_default=True,
    metavar="N",
    help="How long a stop may take before it is reported as not confirmed.",
)


def split_assignments(_: click.Context, __: click.Parameter, texts: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or name in values:
            raise click.BadParameter(f"give NAME=VALUE, once for each name, not {quote(text)}.")
        if text.encode(errors="replace").decode() != text:
            raise click.BadParameter(f"{quote(text)} is not UTF-8 text.")
        values[name] = value
    return values


def profile_options(command: Command) -> Command:
    """Adds `profile_id` and `profile_config`."""
    return profile_option(config_option(command))


def choose_profile(
    profile_id: str | None,
    profile_config: Path | None,
    workflow: Workflow | None = None,
    defaults: Sequence[str] = ("mock",),
) -> tuple[Profile, Any]:
    """The profile and its settings. Of `defaults`, the first that suits the workflow is taken."""
    named = profile_id or (workflow.profile_id if workflow else None)
    first, *others = [load_profile(each) for each in ([named] if named else defaults)]
    profile = first
    if workflow and others:
        suits = (
            p for p in (first, *others) if check_compatibility(workflow, offered(p)).compatible
        )
        profile = next(suits, first)
    profile, settings = load_config(profile, profile_config)
    return offered(profile), settings
