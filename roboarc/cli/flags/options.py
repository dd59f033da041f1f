"""The flags that several verbs share: the workflow, the robot, the store and the inputs."""

import os
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from roboarc.assembly import offered
from roboarc.cli.flags.milliseconds import Milliseconds
from roboarc.contracts.base import DAY_MS
from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.text import quote
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError
from roboarc.execution.runtime import DEFAULT_CLEANUP_MS
from roboarc.robot.plugins import load_config, load_profile
from roboarc.robot.profile import Profile
from roboarc.workflow.files import InputsFile
from roboarc.workflow.typed_inputs import parse_inputs, parse_json
from roboarc.workflow.validate import check_compatibility

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(path_type=Path, readable=False)

workflow_argument = click.argument("path", metavar="WORKFLOW", type=FILE)

_profile_option = click.option(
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
    type=Milliseconds(1, DAY_MS),
    default=DEFAULT_CLEANUP_MS,
    show_default=True,
    metavar="N",
    help="How long a stop may take before it is reported as not confirmed.",
)


store_option = click.option(
    "--store",
    type=FILE,
    metavar="FILE",
    help="Keep the history here, and what may be moving. A real robot has a store by default.",
)

keep_days_option = click.option(
    "--keep-days",
    type=click.IntRange(1, 36_500),
    metavar="N",
    help="Delete older runs from the store and from --trace-dir. Without it, all are kept.",
)

offline_store_option = click.option(
    "--store", type=FILE, metavar="FILE", help="Use this store in place of a running host."
)


def refuse_both(url: str | None, store: Path | None) -> None:
    """Refuse `--connect` together with `--store`."""
    if url is not None and store:
        raise click.UsageError("Give --connect or --store, not both.")


def first_given(names: Container[str]) -> str | None:
    """Return the first flag that the user typed, of the parameters that have these names."""
    context = click.get_current_context()
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in names and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            return parameter.opts[0]
    return None


def profile_options(command: Command) -> Command:
    """Add the parameters `profile_id` and `profile_config`."""
    return _profile_option(config_option(command))


def choose_profile(
    profile_id: str | None,
    profile_config: Path | None,
    workflow: Workflow | None = None,
    defaults: Sequence[str] = ("mock",),
) -> tuple[Profile, Any]:
    """Load the profile and its settings.

    The flag comes first, then the workflow's `profile_id`. With neither, take the first of
    `defaults` that suits the workflow.
    """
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


@dataclass(frozen=True)
class GivenInputs:
    """The inputs that `--set` and `--inputs` give to a workflow."""

    texts: dict[str, str]
    file: InputsFile | None

    def __bool__(self) -> bool:
        return bool(self.texts or self.file)

    @property
    def paths(self) -> list[Path]:
        tables = [_table_path(text) for text in self.texts.values() if text.startswith("@")]
        return [*tables, self.file.path] if self.file else tables

    def values_for(self, workflow: Workflow) -> dict[str, Any]:
        """Return the inputs, with each `--set` parsed as the type that the workflow declares."""
        texts = dict(self.texts)
        values = dict(self.file.values) if self.file else {}
        for name, spec in workflow.inputs.items():
            if name in texts and (spec.items or spec.fields):
                values[name] = _list_or_object(name, spec, texts.pop(name))
        return values | parse_inputs(workflow, texts)


def _list_or_object(name: str, spec: ValueSpec, text: str) -> Any:
    if text.startswith("@"):
        from roboarc.tables.reading import read_file  # Only a run with a table pays for it.

        return read_file(_table_path(text), name, spec)
    try:
        return parse_json(text, f"--set {name}")
    except ValueError as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        table = f", or a table as --set {name}=@file.csv" if spec.items else ""
        raise RoboArcError(
            f"--set {name}: {quote(text)} is not valid JSON: {cause}. Give the {spec.type} as JSON,"
            f" in quotes for the shell{table}."
        ) from None


def _table_path(text: str) -> Path:
    return Path(os.path.expanduser(text.removeprefix("@")))  # noqa: PTH111 - It never raises.


def input_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--set` and `--inputs`, which the verb gets as one parameter, `given`."""

    @click.option(
        "--set",
        "input_texts",
        metavar="NAME=VALUE",
        multiple=True,
        callback=split_assignments,
        help="Give one of the workflow's inputs: a list or an object as JSON, or a list as"
        " @FILE.csv. May be repeated.",
    )
    @click.option(
        "--inputs",
        "inputs_path",
        type=FILE,
        metavar="FILE",
        help="Give its inputs in a JSON or YAML file. --set overrides them.",
    )
    @wraps(command)
    def with_inputs(input_texts: dict[str, str], inputs_path: Path | None, **others: Any) -> Any:
        file = InputsFile(inputs_path) if inputs_path else None
        return command(given=GivenInputs(input_texts, file), **others)

    return with_inputs


def split_assignments(_: click.Context, __: click.Parameter, texts: list[str]) -> dict[str, str]:
    """Parse the `NAME=VALUE` texts of a flag into a dict. This is a Click callback."""
    values: dict[str, str] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or name in values:
            raise click.BadParameter(f"give NAME=VALUE, once for each name, not {quote(text)}.")
        if text.encode(errors="replace").decode() != text:
            raise click.BadParameter(f"{quote(text)} is not UTF-8 text.")
        values[name] = value
    return values
