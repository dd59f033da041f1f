"""The runs that rules start and cancel."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from roboarc.contracts.manifest import TEXT_TYPES
from roboarc.contracts.results import State
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import Workflow
from roboarc.engine.loop import Engine
from roboarc.engine.rules import Inhibit, React
from roboarc.engine.targets import Surroundings
from roboarc.errors import RoboArcError
from roboarc.event_log import EventLog
from roboarc.execution.run import Run
from roboarc.execution.runtime import Runtime
from roboarc.robot.profile import Profile
from roboarc.senses.checks import plain_type
from roboarc.workflow.files import WorkflowFile
from roboarc.workflow.resources import only_stops
from roboarc.workflow.source import listing
from roboarc.workflow.validate import validate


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
    def __init__(self, runtime: Runtime, log: EventLog, engine: Engine) -> None:
        self._log = log
        self._runtime = runtime
        self._engine = engine
        self._is_inhibiting = False
        runtime._cancel_watchers.append(self._hear_of_cancel)

    def running(self) -> Set[str]:
        return {run.workflow.id for run in self._runtime.active_runs()}

    def cancellable(self) -> Set[str]:
        runs = self._runtime.active_runs()
        return {run.workflow.id for run in runs if run.state is not State.CANCELING}

    def only_stops(self, workflow: Workflow) -> bool:
        return only_stops(workflow, self._runtime.profile)

    def start(self, rule: React, workflow: Workflow, surroundings: Surroundings) -> None:
        # An absent sense is left out, so that the input's default stands in for it.
        inputs = {
            name: value
            for name, field in rule.inputs.items()
            if (value := surroundings.value(field)) is not None
        }
        try:
            self._runtime._start(
                workflow,
                inputs,
                report=None,
                started_by=f"rule:{rule.id}",
                lease_ms=None,
                queue=rule.queue,
                priority=rule.priority,
                by_rule=True,
            )
        except RoboArcError as error:
            self._log.notify(f"rule {rule.id!r} could not start {workflow.id!r}: {error}")

    def cancel(self, rule: Inhibit) -> None:
        self._is_inhibiting = True
        for run in self._runtime.active_runs():
            if run.workflow.id in rule.cancel:
                run.cancel(f"rule:{rule.id}")
        self._is_inhibiting = False

    def _hear_of_cancel(self, run: Run) -> None:
        """A rule may start again what an inhibit rule has cancelled, but nothing else."""
        if not (self._is_inhibiting or self.only_stops(run.workflow)):
            self._engine.stepper.firing.wait_to_clear(run.workflow.id)
