"""The public names, which `roboarc` hands out."""

from roboarc.assembly import open_runtime
from roboarc.contracts.api import FloorPlan
from roboarc.contracts.behavior import Channel, Pose
from roboarc.contracts.decoding import convert
from roboarc.contracts.events import Event, Prompt
from roboarc.contracts.manifest import Execution, Manifest, Progress, ValueSpec
from roboarc.contracts.results import CapabilityResult, Disposition, ErrorInfo, RunResult, State
from roboarc.contracts.senses import Interlock, Sense, SenseReport
from roboarc.contracts.workflow import Workflow
from roboarc.errors import InvalidWorkflow, MalformedWorkflow, RoboArcError, Stopped
from roboarc.execution.run import Run
from roboarc.execution.runtime import Runtime
from roboarc.robot.blocking import from_blocking
from roboarc.robot.handlers import Context, Handler, Invocation, from_invocation
from roboarc.robot.plugins import extend_profile
from roboarc.robot.profile import Body, BodyLimits, Capability, Profile, Reading, Robot, Scene, Site
from roboarc.support.clock import unix_time
from roboarc.workflow.files import load_workflow, parse_workflow

__all__ = [
    "Body",
    "BodyLimits",
    "Capability",
    "CapabilityResult",
    "Channel",
    "Context",
    "Disposition",
    "ErrorInfo",
    "Event",
    "Execution",
    "FloorPlan",
    "Handler",
    "Interlock",
    "InvalidWorkflow",
    "Invocation",
    "MalformedWorkflow",
    "Manifest",
    "Pose",
    "Profile",
    "Progress",
    "Prompt",
    "Reading",
    "RoboArcError",
    "Robot",
    "Run",
    "RunResult",
    "Runtime",
    "Scene",
    "Sense",
    "SenseReport",
    "Site",
    "State",
    "Stopped",
    "ValueSpec",
    "Workflow",
    "convert",
    "extend_profile",
    "from_blocking",
    "from_invocation",
    "load_workflow",
    "open_runtime",
    "parse_workflow",
    "unix_time",
]
