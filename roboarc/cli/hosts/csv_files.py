"""The files of `--csv`: checked before a run, marked as it starts, and filled when it ends."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from roboarc.cli.hosts.local_run import check_writable, refuse_overwriting
from roboarc.contracts.manifest import Manifest
from roboarc.contracts.payloads import RunFinished
from roboarc.contracts.results import RunResult
from roboarc.contracts.text import printable
from roboarc.contracts.workflow import Workflow
from roboarc.robot.profile import Profile
from roboarc.support.tasks import in_a_polite_thread
from roboarc.tables import writing


class CsvFiles:
    """A file for each `--csv [OUTPUT=]FILE`. `others` are the files that none may overwrite."""

    def __init__(
        self,
        flags: Sequence[str],
        workflow: Workflow,
        robot: Profile | list[Manifest],
        others: Sequence[Path | None],
    ) -> None:
        """Raise `RoboArcError` for any file that could not be written. Change none of them."""
        lists = writing.list_outputs(workflow, robot)
        self._lists = dict.fromkeys(workflow.outputs) if lists is None else lists
        self._names: dict[Path, str] = {}
        for flag in flags:
            name, equals, file = flag.partition("=")
            if not (equals and name.isidentifier()):
                name, file = "", flag
            name = writing.choose_output(self._lists, name, "--csv NAME=FILE")
            refuse_overwriting(path := Path(file), [*others, *self._names])
            check_writable(path)
            self._names[path] = name

    async def begin(self, run_id: str) -> None:
        """Replace what an earlier run left, which must not pass for the results of this one."""
        shortfall = f"{run_id} has not been seen to end"

        def mark() -> None:
            for path, name in self._names.items():
                with suppress(OSError):  # The run goes on, and `finish` tries again.
                    if path.is_file() or not path.exists():  # A pipe cannot be written anew.
                        path.write_bytes(
                            writing.output_table(name, self._lists[name], [], shortfall)
                        )

        await in_a_polite_thread(mark)

    def finish(self, run_id: str, end: RunResult | RunFinished) -> None:
        """Write the rows. If a file fails, print them on stderr, and then exit 1."""
        shortfall, has_failed = writing.shortfall(run_id, end.state, end.error), False
        for path, name in self._names.items():
            items = (end.output or {}).get(name)
            table = writing.output_table(name, self._lists[name], items, shortfall)
            try:
                path.write_bytes(table)
            except OSError as error:
                has_failed = True
                with suppress(OSError):  # Its first rows would look like all of them.
                    os.truncate(path, 0)
                problem = f"roboarc: {path}: cannot write there: {error.strerror}. Its rows are:"
                rows = map(printable, table.decode("utf-8-sig").split("\r\n"))
                click.echo("\n".join([problem, *rows]), err=True, nl=False)
        if has_failed:
            sys.exit(1)
