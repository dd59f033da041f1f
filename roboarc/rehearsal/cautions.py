"""The warnings of a rehearsal."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from roboarc.contracts.manifest import CapabilityRef
from roboarc.contracts.results import State
from roboarc.contracts.workflow import (
    CapabilityNode,
    CheckpointNode,
    EnsureNode,
    GuardNode,
    SequenceNode,
    Workflow,
    asks_in,
    capability_nodes,
    walk,
)
from roboarc.rehearsal.report import Caution, Trial
from roboarc.rehearsal.staging import tests_a_sense
from roboarc.robot.profile import Profile
from roboarc.workflow.checkpoints import Ancestry, places_in
from roboarc.workflow.resources import lasting_steps


def cautions(workflow: Workflow, profile: Profile, trials: list[Trial]) -> list[Caution]:
    """Return the warnings that follow from a workflow's tree and from its trials."""
    return [
        *_not_cancellable(workflow, profile),
        *_cleanups_that_cannot_run(workflow, trials),
        *_cleanups_that_guards_cut(workflow, profile),
        *_cleanups_that_may_undo(workflow, profile),
        *_not_reached(workflow, trials),
        *_waits_for_ever(trials),
    ]


def _not_cancellable(workflow: Workflow, profile: Profile) -> Iterator[Caution]:
    steps: dict[CapabilityRef, list[str]] = defaultdict(list)
    for node in capability_nodes(workflow.workflow):
        capability = profile.capability(node.capability)
        if not capability.manifest.execution.cancellable and not capability.stops:
            steps[node.capability].append(node.id)
    for ref, ids in steps.items():
        message = f"{names(ids)} cannot be cancelled: a stop waits for {ref.id} to end by itself."
        yield Caution("not_cancellable", ids, message)


def _cleanups_that_cannot_run(workflow: Workflow, trials: list[Trial]) -> Iterator[Caution]:
    """Warn of each cleanup that did not succeed although the fault was outside it."""
    inside = {
        node.cleanup.id: {below.id for below in walk(node.cleanup)}
        for node in walk(workflow.workflow)
        if isinstance(node, EnsureNode)
    }
    faulty_steps: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for trial in (trial for trial in trials if trial.guard is None):
        for cleanup in trial.cleanups:
            if cleanup.state != State.SUCCEEDED and trial.node_id not in inside[cleanup.node_id]:
                faulty_steps[cleanup.node_id, cleanup.error or "canceled"][trial.node_id] = None
    for (cleanup_id, error), ids in faulty_steps.items():
        steps = names(list(ids))
        if error == "resource_quarantined":
            cause = f"run after an unconfirmed stop of {steps}: it needs a quarantined resource"
        elif error == "canceled":
            cause = "finish within its cleanup_timeout_ms"
        else:
            cause = f"finish after a fault at {steps}: {error}"
        yield Caution("cleanup_cannot_run", [cleanup_id], f"Cleanup {cleanup_id!r} cannot {cause}.")


def _cleanups_that_guards_cut(workflow: Workflow, profile: Profile) -> Iterator[Caution]:
    """Warn of each cleanup that a guard would cut short, naming the outermost such guard."""
    cut_by: dict[str, tuple[GuardNode, EnsureNode]] = {}
    for guard in (node for node in walk(workflow.workflow) if isinstance(node, GuardNode)):
        for node in walk(guard):
            if isinstance(node, EnsureNode) and tests_a_sense(guard):
                cut_by.setdefault(node.id, (guard, node))
    for guard, ensure in cut_by.values():
        moving = [
            step.id
            for step in capability_nodes(ensure.cleanup)
            if not (each := profile.capability(step.capability)).stops
            and each.resources(step.args, unknown=step.bind)
        ]
        if moving:
            message = (
                f"If guard {guard.id!r} trips, cleanup {ensure.cleanup.id!r} is cut and"
                f" {names(moving)} will not run. If it should, put its ensure around the guard."
            )
            yield Caution("cleanup_cut_by_guard", [ensure.cleanup.id, guard.id], message)


def _cleanups_that_may_undo(workflow: Workflow, profile: Profile) -> Iterator[Caution]:
    """Warn of each cleanup that acts on what a step has set up before a place inside its ensure."""

    def parts(step: CapabilityNode) -> set[str]:
        return set(profile.capability(step.capability).resources(step.args, unknown=step.bind))

    tree, warned = Ancestry(workflow.workflow), set[str]()
    for place in places_in(workflow.workflow):
        if isinstance(place, CheckpointNode) and place.on_return:
            continue
        path = tree.path_to(place.id)
        earlier = [
            step
            for parent, child in pairwise(path)
            if isinstance(parent, SequenceNode)
            for sibling in parent.children[: parent.children.index(child)]
            for step in lasting_steps(sibling, profile)
        ]
        for cleanup in (node.cleanup for node in path if isinstance(node, EnsureNode)):
            used = {name for step in capability_nodes(cleanup) for name in parts(step)}
            ids = [step.id for step in earlier if used & parts(step)]
            if ids and cleanup.id not in warned:
                warned.add(cleanup.id)
                message = (
                    f"If cleanup {cleanup.id!r} undoes {names(ids)}, a run that is taken up at"
                    f" {place.id!r} goes on without that. Redo it in a checkpoint's on_return."
                )
                yield Caution("cleanup_may_undo", [cleanup.id, place.id], message)


def _not_reached(workflow: Workflow, trials: list[Trial]) -> Iterator[Caution]:
    reached = {trial.node_id for trial in trials}
    steps = [*capability_nodes(workflow.workflow), *asks_in(workflow.workflow)]
    if ids := [node.id for node in steps if node.id not in reached]:
        message = f"No rehearsal reached {names(ids)}: a deadline, race or condition bars the way."
        yield Caution("not_reached", ids, message)


def _waits_for_ever(trials: list[Trial]) -> Iterator[Caution]:
    if ids := [t.node_id for t in trials if t.fault == "no_answer" and not t.state.terminal]:
        message = (
            f"If nobody answers {names(ids)}, the run waits for ever and keeps what it holds."
            " A timeout_ms would end that."
        )
        yield Caution("waits_for_ever", ids, message)


def names(ids: list[str], most: int = 6) -> str:
    more = f" and {len(ids) - most} more" if len(ids) > most else ""
    return ", ".join(map(repr, ids[:most])) + more
