"""`--set` and `--inputs`: the values that a workflow is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from roboarc.cli.flags.options import FILE, split_assignments
from roboarc.contracts.workflow import Workflow
from roboarc.preflight import parse_inputs
from roboarc.reading import InputsFile


@dataclass(frozen=True)
class GivenInputs:
    texts: dict[str, str]
    file: InputsFile | None

    def __bool__(self) -> bool:
        return bool(self.texts or self.file)

    @property
    def paths(self) -> list[Path]:
        return [self.file.path] if self.file else []

    def values_for(self, workflow: Workflow) -> dict[str, Any]:
        return (self.file.values if self.file else {}) | parse_inputs(workflow, self.texts)


def input_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `given`."""

    @click.option(
        "--set",
        "input_texts",
        metavar="NAME=VALUE",
        multiple=True,
        callback=split_assignments,
        help="Give one of the workflow's inputs; a list or an object as JSON. May be repeated.",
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
