"""All that can be said about a workflow before the robot moves."""

from roboarc.preflight.compatibility import check_compatibility
from roboarc.preflight.inputs import parse_inputs
from roboarc.preflight.validate import validate

__all__ = ["check_compatibility", "parse_inputs", "validate"]
