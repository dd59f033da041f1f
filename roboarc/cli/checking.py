"""Validates a workflow file for the command, and reports each issue with its file and line."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec.structs import replace

from roboarc.assembly import offered
from roboarc.cli.flags.options import GivenInputs, choose_profile
from roboarc.contracts.base import encode
from roboarc.contracts.manifest import CapabilityRef
from roboarc.contracts.reports import Issue, ValidationReport
from roboarc.contracts.workflow import Workflow, capability_nodes
from roboarc.errors import RoboArcError
from roboarc.robot.plugins import load_profile, profile_ids
from roboarc.robot.profile import Profile
from roboarc.workflow.files import WorkflowFile
from roboarc.workflow.source import Mistake, in_order, listing
from roboarc.workflow.validate import validate


@dataclass(frozen=True)
class Findings:
    """A validation report, and the files that its issues are about."""

    report: ValidationReport
    file: WorkflowFile
    given: GivenInputs

    def locate(self, issue: Issue) -> Mistake:
        """Find an issue's position, in the workflow or in the file of inputs."""
        name = (issue.path or "").removeprefix("inputs.")
        values = self.given.file
        if values and not issue.node_id and name in values.values.keys() - self.given.texts.keys():
            return values.locate(name, issue)
        return self.file.locate(issue)

    def print_or_raise(self) -> None:
        """Print the warnings, and raise the errors as one `RoboArcError`."""
        mistakes = [self.locate(issue) for issue in self.report.issues]
        for warning in in_order(each for each in mistakes if each.severity == "warning"):
            click.echo(f"warning: {warning}", err=True)
        if errors := [each for each in mistakes if each.severity == "error"]:
            raise RoboArcError(listing([*self.file.mistakes, *errors]))

    def print_or_refuse_run(self) -> None:
        """Print the warnings, and refuse the run if there are errors.

        A person at a terminal gets the errors as text. A program gets the report as JSON.
        """
        if self.report.valid or sys.stderr.isatty():
            self.print_or_raise()
            return
        issues = [
            replace(issue, message=f"{self.locate(issue).position}: {issue.message}")
            for issue in self.report.issues
        ]
        echo_json(ValidationReport(False, issues), err=True)
        sys.exit(2)

    def without(self, unwanted: Callable[[Issue], bool]) -> "Findings":
        """Return these findings without the `unwanted` issues."""
        issues = [issue for issue in self.report.issues if not unwanted(issue)]
        valid = all(issue.severity != "error" for issue in issues)
        return Findings(ValidationReport(valid, issues), self.file, self.given)


@dataclass(frozen=True)
class Checked:
    """A well-formed workflow, the robot and inputs it was checked with, and what was found."""

    workflow: Workflow
    profile: Profile
    settings: Any
    inputs: dict[str, Any]
    findings: Findings


def check_file(
    path: Path,
    profile_id: str | None,
    profile_config: Path | None,
    given: GivenInputs,
    *,
    needs_inputs: bool = True,
    default_profiles: Sequence[str] = ("mock",),
) -> Checked:
    """Read a workflow, choose its robot, and validate it. Validation issues are only returned.

    A malformed file raises `RoboArcError`, which lists the validation issues too. Without
    `needs_inputs`, inputs are checked only if some are given.
    """
    file = WorkflowFile(path)
    workflow = file.partial or file.workflow
    try:
        profile, settings = choose_profile(profile_id, profile_config, workflow, default_profiles)
    except RoboArcError as error:
        if workflow.profile_id and not profile_id and workflow.profile_id not in profile_ids():
            unknown = file.mistake_at("profile_id", str(error))
            raise RoboArcError(listing([*file.mistakes, unknown])) from None
        raise
    inputs = given.values_for(workflow)
    known = (needs_inputs or given) and not file.mistakes
    findings = Findings(
        _validate_with_hints(workflow, profile, settings, inputs if known else None), file, given
    )
    if file.mistakes:
        # This raises if validation found more. If it did not, `file.workflow` raises below.
        findings.without(file.follows_from_mistakes).print_or_raise()
    return Checked(file.workflow, profile, settings, inputs, findings)


def _validate_with_hints(
    workflow: Workflow, profile: Profile, settings: Any, inputs: Mapping[str, Any] | None
) -> ValidationReport:
    """Validate a workflow. For each missing capability, name the profiles that have it."""
    report = validate(workflow, profile, settings, inputs)
    if report.valid:
        return report
    refs = {node.id: node.capability for node in capability_nodes(workflow.workflow)}
    installed = _installed_profiles()
    issues = [
        _with_hint(issue, refs[issue.node_id], installed)
        if issue.node_id and issue.code in ("capability_missing", "capability_version_mismatch")
        else issue
        for issue in report.issues
    ]
    return ValidationReport(False, issues)


def echo_json(value: object, *, err: bool = False) -> None:
    click.echo(msgspec.json.format(encode(value), indent=2), err=err)


def _installed_profiles() -> list[Profile]:
    profiles = []
    for profile_id in profile_ids():
        with suppress(RoboArcError):  # A broken plugin is no reason to hide the report.
            profiles.append(offered(load_profile(profile_id)))
    return profiles


def _with_hint(issue: Issue, ref: CapabilityRef, installed: list[Profile]) -> Issue:
    flags = [f"--profile {profile.id}" for profile in installed if profile.find(ref)]
    if not flags:
        is_explained = "Did you mean" in issue.message or issue.code != "capability_missing"
        hint = "" if is_explained else " If a settings file declares it, give --profile-config."
        return replace(issue, message=issue.message + hint)
    sentence = issue.message.partition(" Did you mean")[0]
    return replace(issue, message=f"{sentence} It is there with {' or '.join(flags)}.")
