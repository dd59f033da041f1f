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
from roboarc.execution.manager import RunManager
from roboarc.execution.run import Run
from roboarc.execution.submission import Submission
from roboarc.robot.profile import Profile
from roboarc.senses.checks import plain_type
from roboarc.workflow.files import WorkflowFile
from roboarc.workflow.resources import only_stops
from roboarc.workflow.source import listing
from roboarc.workflow.validate import validate


def load_rule_workflow(
    profile: Profile, settings: Any, path: Path, inputs: Mapping[str, str]
) -> Workflow:
    """Load a rule's workflow. Raises unless `profile` can run it with the senses in `inputs`."""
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
    """Starts and cancels runs for the engine, which knows them only by their workflow's id."""

    def __init__(self, runs: RunManager, profile: Profile, log: EventLog, engine: Engine) -> None:
        self._log = log
        self._runs = runs
        self._profile = profile
        self._engine = engine
        self._is_inhibiting = False
        runs.on_cancel.append(self._hear_of_cancel)

    def running(self) -> Set[str]:
        return {run.workflow.id for run in self._runs.active.values()}

    def cancellable(self) -> Set[str]:
        runs = self._runs.active.values()
        return {run.workflow.id for run in runs if run.state is not State.CANCELING}

    def only_stops(self, workflow: Workflow) -> bool:
        return only_stops(workflow, self._profile)

    def start(self, rule: React, workflow: Workflow, surroundings: Surroundings) -> None:
        # An absent sense is left out, so that the input's default stands in for it.
        inputs = {
            name: value
            for name, field in rule.inputs.items()
            if (value := surroundings.value(field)) is not None
        }
        submission = Submission(
            workflow=workflow,
            inputs=inputs,
            started_by=f"rule:{rule.id}",
            queue=rule.queue is not False,
            priority=rule.priority,
            by_rule=True,
        )
        try:
            self._runs.start(submission)
        except RoboArcError as error:
            self._log.notify(f"rule {rule.id!r} could not start {workflow.id!r}: {error}")

    def cancel(self, rule: Inhibit) -> None:
        self._is_inhibiting = True
        for run in list(self._runs.active.values()):
            if run.workflow.id in rule.cancel:
                run.cancel(f"rule:{rule.id}")
        self._is_inhibiting = False

    def _hear_of_cancel(self, run: Run) -> None:
        """Keep rules from starting a cancelled workflow again until their condition has cleared.

        That does not apply if an inhibit rule cancelled it, or if it only stops the robot.
        """
        if not (self._is_inhibiting or self.only_stops(run.workflow)):
            self._engine.core.firing.wait_to_clear(run.workflow.id)
