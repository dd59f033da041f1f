"""Stages an urgent job and a return to a checkpoint, and reads what an interruption costs."""

from collections.abc import Iterable, Set

from msgspec.structs import replace

from roboarc.contracts import workflow as nodes
from roboarc.contracts.api import Remaining
from roboarc.contracts.base import encode
from roboarc.contracts.events import Event
from roboarc.contracts.manifest import Execution, Manifest
from roboarc.contracts.payloads import NodeFinished, NodeStarted, RunMadeWay, payload_of
from roboarc.contracts.results import ErrorInfo, RunResult, State
from roboarc.contracts.workflow import Node, Workflow, walk, with_children
from roboarc.execution.progress import Progress
from roboarc.execution.remaining import Remainder
from roboarc.rehearsal.report import Interruption, MakesWay, TakingUp
from roboarc.robot.profile import Capability, Profile
from roboarc.workflow.checkpoints import checkpoints_in, places_in

# After a checkpoint's id, these name the two that stand for it. No document has such an id.
_LEFT, _BACK = " left", " back"


def urgent_job(resources: list[str]) -> tuple[Workflow, Capability]:
    """Return a workflow that wants all of these resources, and the capability of its one step."""
    manifest = Manifest(
        id="rehearsal.urgent_job",
        title="Urgent job",
        category="Rehearsal",
        execution=Execution(timeout_ms=1000, cancellable=True),
        resources=resources,
    )
    step = nodes.CapabilityNode(id="urgent", capability=manifest.ref)
    return Workflow(id="urgent", name="Urgent job", workflow=step), Capability(manifest)


def having_come_back(node: Node, checkpoints: Set[str]) -> Node:
    """Return a copy of a tree in which these checkpoints act as they do when a run comes back."""
    if not (isinstance(node, nodes.CheckpointNode) and node.on_return and node.id in checkpoints):
        return with_children(node, lambda child: having_come_back(child, checkpoints))
    left, back = (nodes.CheckpointNode(id=node.id + mark) for mark in (_LEFT, _BACK))
    return nodes.SequenceNode(id=node.id, children=[left, node.on_return, back])


class Costs:
    """Reads the events of trials as those of the workflow as it is written."""

    def __init__(self, workflow: Workflow, profile: Profile) -> None:
        root = workflow.workflow
        self._workflow = workflow
        self._profile = profile
        self._on_returns = {each.id: each.on_return for each in checkpoints_in(root)}
        self._places = {getattr(each, "child", each).id for each in places_in(root)}
        work = nodes.CapabilityNode | nodes.AskNode | nodes.WaitNode
        self._work = {node.id for node in walk(root) if isinstance(node, work)}

    def of(self, node_id: str, events: list[Event], at_seq: int, has_waited: bool) -> Interruption:
        """Return the cost of an interruption after the event `at_seq`.

        `has_waited` is whether the urgent job could not start while the run was under way.
        """
        before = events[:at_seq]
        plan = self._plan(before)
        asks_about = list(dict.fromkeys(step.node_id for step in plan.unfinished))
        redoes = [each for each in self._since_the_last_place(before) if each not in asks_about]
        taking_up = TakingUp(plan.checkpoint, redoes, asks_about, plan.choices)
        for event in events[at_seq:]:
            if isinstance(made_way := payload_of(event), RunMadeWay):
                checkpoint = str(made_way.checkpoint).removesuffix(_LEFT).removesuffix(_BACK)
                has_gone_on = any(self._passes(each) for each in events[at_seq : event.seq])
                when: MakesWay = "at_checkpoint" if has_gone_on else "at_once"
                again = self._since_the_last_place(events[: event.seq])
                first = on_return.id if (on_return := self._on_returns[checkpoint]) else None
                return Interruption(node_id, False, when, checkpoint, again, first, taking_up)
        when = "never" if has_waited else "not_needed"
        return Interruption(node_id, False, when, None, [], None, taking_up)

    def _plan(self, events: list[Event]) -> Remaining:
        """Return the plan for what remains, if the host died after these events."""
        first, *rest = (it for it in events if not str(it.node_id).endswith((_LEFT, _BACK)))
        progress = Progress(encode(replace(first, data={**first.data, "workflow": self._workflow})))
        progress.read([("event", encode(replace(it, seq=n))) for n, it in enumerate(rest, 2)])
        died = RunResult(
            run_id=first.run_id,
            workflow_id=self._workflow.id,
            profile_id=self._profile.id,
            state=State.FAILED,
            error=ErrorInfo("interrupted", "The host died."),
            started_at="",
            finished_at="",
        )
        return Remainder(progress, died, self._profile).plan(None)

    def _since_the_last_place(self, events: Iterable[Event]) -> list[str]:
        """Return the steps and waits that have begun since a checkpoint, written or of a lap."""
        begun: dict[str, None] = {}
        for event in events:
            if self._passes(event):
                begun.clear()
            if event.node_id in self._work and event.type == NodeStarted.type:
                begun[event.node_id] = None
        return list(begun)

    def _passes(self, event: Event) -> bool:
        if str(event.node_id).removesuffix(_BACK) not in self._places:
            return False
        payload = payload_of(event)
        has_succeeded = isinstance(payload, NodeFinished) and payload.state is State.SUCCEEDED
        return has_succeeded or isinstance(payload, NodeStarted)
