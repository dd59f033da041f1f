"""A folder of workflows, each of which is known by its id."""

from pathlib import Path

from roboarc.errors import RoboArcError
from roboarc.files import workflows_in
from roboarc.reading.workflows import WorkflowFile


def read_folder(folder: Path) -> list[WorkflowFile]:
    """Raises `RoboArcError`, with a line for each mistake in any of the files."""
    if not (paths := workflows_in(folder)):
        raise RoboArcError(f"{folder}: there is no workflow (.json, .yaml or .yml) in this folder.")
    files: dict[str, WorkflowFile] = {}
    mistakes: list[str] = []
    for path in paths:
        try:
            file = WorkflowFile(path)
            first = files.setdefault(file.workflow.id, file)
        except RoboArcError as error:
            mistakes += str(error).split("\n")
            continue
        if first is not file:
            mistakes.append(str(file.mistake_at("id", f"{first.paths[0]} has this id too.")))
    if mistakes:  # Those of a file that others call would come more than once.
        raise RoboArcError("\n".join(dict.fromkeys(mistakes)))
    return list(files.values())
