"""From what a person wrote, in JSON or YAML and with its short forms and calls, to a workflow."""

from roboarc.reading.folders import read_folder
from roboarc.reading.inputs_file import InputsFile
from roboarc.reading.mistakes import Mistake, in_order, listing
from roboarc.reading.workflows import WorkflowFile, load_workflow, parse_workflow

__all__ = [
    "InputsFile",
    "Mistake",
    "WorkflowFile",
    "in_order",
    "listing",
    "load_workflow",
    "parse_workflow",
    "read_folder",
]
