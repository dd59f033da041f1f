"""The files of `--csv`: checked before a run, marked as it starts, and filled when it ends."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import click

from roboarc.contracts.manifest import Manifest
from roboarc.contracts.payloads import RunFinished
from roboarc.contracts.results import RunResult
from roboarc.contracts.text import printable
from roboarc.contracts.workflow import Workflow
from roboarc.robot.profile import Profile
from roboarc.support.files import check_writable, refuse_overwriting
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
        self._earlier: dict[Path, Path | None] = {}  # Where each file's old rows are kept.
        for flag in flags:
            name, equals, file = flag.partition("=")
            if not (equals and name.isidentifier()):
                name, file = "", flag
            name = writing.choose_output(self._lists, name, "--csv NAME=FILE")
            refuse_overwriting(path := Path(file), [*others, *self._names])
            check_writable(path)
            self._names[path] = name

    async def begin(self, run_id: str) -> None:
        """Set aside what an earlier run left, which must not pass for the results of this one."""
        shortfall = f"{run_id} has not been seen to end"

        def mark() -> None:
            for path, name in self._names.items():
                with suppress(OSError):  # The run goes on, and `finish` tries again.
                    if path.is_file() or not path.exists():  # A pipe cannot be written anew.
                        self._keep_earlier(path)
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
                self._keep_earlier(path)
                path.write_bytes(table)
            except OSError as error:
                has_failed = True
                if path in self._earlier:
                    with suppress(OSError):  # Its first rows would look like all of them.
                        os.truncate(path, 0)
                problem = f"roboarc: {path}: cannot write there: {error.strerror}. Its rows are:"
                click.echo(f"{problem}\n{writing.as_printable(table)}", err=True, nl=False)
            else:
                self._settle_earlier(path, is_replaced=shortfall is None)
        if has_failed:
            sys.exit(1)

    def _keep_earlier(self, path: Path) -> None:
        """Copy any rows that the file had before this run to a new file beside it, once."""
        if path in self._earlier:
            return
        kept = None
        if path.is_file() and writing.has_rows(content := path.read_bytes()):
            names = (path.with_stem(f"{path.stem}.earlier-{number}") for number in count(1))
            (kept := next(each for each in names if not each.exists())).write_bytes(content)
        self._earlier[path] = kept

    def _settle_earlier(self, path: Path, *, is_replaced: bool) -> None:
        if (kept := self._earlier[path]) and is_replaced:
            kept.unlink(missing_ok=True)
        elif kept:
            click.echo(printable(f"roboarc: what {path} had before is now in {kept}"), err=True)
