"""Validation as the command line gives it: with the file's name, and other profiles in mind."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import click
import msgspec
from msgspec.structs import replace

from roboarc import preflight
from roboarc.contracts.base import encode
from roboarc.contracts.manifest import CapabilityRef
from roboarc.contracts.reports import Issue, ValidationReport
from roboarc.contracts.text import printable
from roboarc.contracts.workflow import Workflow, capability_nodes
from roboarc.errors import RoboArcError
from roboarc.host import offered
from roboarc.robot.plugins import load_profile, profile_ids
from roboarc.robot.profile import Profile


def check(
    workflow: Workflow, profile: Profile, settings: Any, inputs: Mapping[str, Any] | None
) -> ValidationReport:
    report = preflight.validate(workflow, profile, settings, inputs)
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


def refuse(path: Path, report: ValidationReport) -> NoReturn:
    """Sentences for a person, and the report for a program."""
    if sys.stderr.isatty():
        raise as_error(path, report)
    issues = [replace(issue, message=f"{path}: {issue.message}") for issue in report.issues]
    echo_json(ValidationReport(False, issues), err=True)
    sys.exit(2)


def as_error(path: Path, report: ValidationReport) -> RoboArcError:
    lines = (printable(f"{path}: {issue.path}: {issue.message}") for issue in report.issues)
    return RoboArcError("\n".join(lines))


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
        return issue
    sentence = issue.message.partition(" Did you mean")[0]
    return replace(issue, message=f"{sentence} It is there with {' or '.join(flags)}.")
