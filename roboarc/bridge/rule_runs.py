"""The runs that rules start and cancel."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from roboarc.behavior.condition import FIELD_TYPES, sensed
from roboarc.behavior.rules import Inhibit, React
from roboarc.bridge.manifests import VALUE_TYPES
from roboarc.contracts.manifest import TEXT_TYPES
from roboarc.contracts.senses import Senses
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import Workflow
from roboarc.errors import InvalidWorkflow, RoboArcError
from roboarc.execution.runtime import Runtime, log_of
from roboarc.preflight import load_workflow, validate
from roboarc.robot.profile import Profile


def load_rule_workflow(
    profile: Profile, settings: Any, path: Path, inputs: Mapping[str, str]
) -> Workflow:
    """A workflow that `profile` can run with the sense fields that `inputs` names."""
    workflow = load_workflow(path)
    report = validate(workflow, profile, settings)
    if not report.valid:
        raise RoboArcError(f"{path}: {InvalidWorkflow(report)}")
    for name, field in inputs.items():
        if (spec := workflow.inputs.get(name)) is None:
            hint = did_you_mean(name, workflow.inputs)
            raise RoboArcError(f"{path} has no input {quote(name)}.{hint}")
        given = VALUE_TYPES[FIELD_TYPES[field]]
        if given != ("string" if spec.type in TEXT_TYPES else spec.type):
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
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def running(self) -> Set[str]:
        return {run.workflow.id for run in self._runtime.active_runs()}

    def start(self, rule: React, workflow: Workflow, senses: Senses) -> None:
        # An absent sense is left out, so that the input's default stands in for it.
        inputs = {
            name: value
            for name, field in rule.inputs.items()
            if (value := sensed(senses, field)) is not None
        }
        try:
            self._runtime.start(workflow, inputs, started_by=f"rule:{rule.id}")
        except RoboArcError as error:
            log_of(self._runtime).notify(
                f"rule {rule.id!r} could not start {workflow.id!r}: {error}"
            )

    def cancel(self, rule: Inhibit) -> None:
        for run in self._runtime.active_runs():
            if run.workflow.id in rule.cancel:
                run.cancel(f"rule:{rule.id}")
