"""All that can be said about a workflow before the robot moves."""

from roboarc.preflight.compatibility import check_compatibility
from roboarc.preflight.inputs import parse_inputs
from roboarc.preflight.parse import load_workflow, parse_workflow
from roboarc.preflight.validate import validate

__all__ = ["check_compatibility", "load_workflow", "parse_inputs", "parse_workflow", "validate"]
