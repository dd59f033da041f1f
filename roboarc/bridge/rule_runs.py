"""The runs that rules start and cancel."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from roboarc.behavior.motion.targets import Surroundings
from roboarc.behavior.rules.model import Inhibit, React
from roboarc.contracts.manifest import TEXT_TYPES
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError
from roboarc.event_log import EventLog
from roboarc.execution.runtime import Runtime
from roboarc.preflight import validate
from roboarc.reading import WorkflowFile, listing
from roboarc.robot.profile import Profile
from roboarc.sensing.checks import plain_type


def load_rule_workflow(
    profile: Profile, settings: Any, path: Path, inputs: Mapping[str, str]
) -> Workflow:
    """A workflow that `profile` can run with the sense fields that `inputs` names."""
    file = WorkflowFile(path)
    workflow = file.workflow
    report = validate(workflow, profile, settings)
    if not report.valid:
        raise RoboArcError(listing(map(file.locate, report.issues)))
    for name, field in inputs.items():
        if (spec := workflow.inputs.get(name)) is None:
            hint = did_you_mean(name, workflow.inputs)
            raise RoboArcError(f"{path} has no input {quote(name)}.{hint}")
        sense = profile.all_senses[field].spec
        given = plain_type(sense)
        if ("string" if spec.type in TEXT_TYPES else spec.type) not in (given, sense.type):
            raise RoboArcError(
                f"{path}: input {name!r} is a {spec.type}, but {field} is a {given}."
            )
    for name, spec in workflow.inputs.items():
        if spec.default is None and name not in inputs:
            raise RoboArcError(
                f'{path} needs the input {name!r}. Pass a sense: inputs = {{ {name} = "FIELD" }}.'
            )
    return workflow


class RuleRuns:
    def __init__(self, runtime: Runtime, log: EventLog) -> None:
        self._log = log
        self._runtime = runtime

    def running(self) -> Set[str]:
        return {run.workflow.id for run in self._runtime.active_runs()}

    def start(self, rule: React, workflow: Workflow, surroundings: Surroundings) -> None:
        # An absent sense is left out, so that the input's default stands in for it.
        inputs = {
            name: value
            for name, field in rule.inputs.items()
            if (value := surroundings.value(field)) is not None
        }
        try:
            self._runtime.start(
                workflow,
                inputs,
                started_by=f"rule:{rule.id}",
                queue=rule.queue,
                priority=rule.priority,
            )
        except RoboArcError as error:
            self._log.notify(f"rule {rule.id!r} could not start {workflow.id!r}: {error}")

    def cancel(self, rule: Inhibit) -> None:
        for run in self._runtime.active_runs():
            if run.workflow.id in rule.cancel:
                run.cancel(f"rule:{rule.id}")
