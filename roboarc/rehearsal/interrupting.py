"""Makes an urgent job, and reads what an interruption costs."""

from collections.abc import Iterable

from msgspec.structs import replace

from roboarc.contracts import workflow as nodes
from roboarc.contracts.api import Remaining
from roboarc.contracts.base import encode
from roboarc.contracts.events import Event
from roboarc.contracts.manifest import Execution, Manifest
from roboarc.contracts.payloads import NodeFinished, NodeStarted, RunMadeWay, payload_of
from roboarc.contracts.results import INTERRUPTED, ErrorInfo, RunResult, State
from roboarc.contracts.workflow import Node, Workflow, local, walk, with_children
from roboarc.execution.progress import Progress
from roboarc.execution.remaining import Remainder
from roboarc.rehearsal.report import Interruption, MakesWay, TakingUp
from roboarc.rehearsal.shortcuts import Cut
from roboarc.rehearsal.staging import BACK, LEFT
from roboarc.robot.profile import Capability, Profile
from roboarc.workflow.checkpoints import checkpoints_in, places_in
from roboarc.workflow.resources import lasting_steps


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
        self._lasting = {step.id for step in lasting_steps(root, profile)}

    def of(
        self, node_id: str, cut: Cut, events: list[Event], at_seq: int, has_waited: bool
    ) -> Interruption:
        """Return the cost of an interruption after the event `at_seq`.

        `has_waited` is whether the urgent job could not start while the run was under way.
        """
        before = events[:at_seq]
        plan, begun = self._plan(cut, before), self._since_the_last_place(cut, before)
        half_done = [each for each in begun if each in self._lasting]
        asks_about = dict.fromkeys([*half_done, *(step.node_id for step in plan.unfinished)])
        redoes = [each for each in begun if each not in asks_about]
        taking_up = TakingUp(plan.checkpoint, redoes, list(asks_about), plan.choices)
        for event in events[at_seq:]:
            if isinstance(made_way := payload_of(event), RunMadeWay):
                checkpoint = str(made_way.checkpoint).removesuffix(LEFT).removesuffix(BACK)
                has_gone_on = any(self._passes(cut, each) for each in events[at_seq : event.seq])
                when: MakesWay = "at_checkpoint" if has_gone_on else "at_once"
                again = self._since_the_last_place(cut, events[: event.seq])
                first = on_return.id if (on_return := self._on_returns[checkpoint]) else None
                return Interruption(node_id, False, when, checkpoint, again, first, taking_up)
        when = "never" if has_waited else "not_needed"
        return Interruption(node_id, False, when, None, [], None, taking_up)

    def _plan(self, cut: Cut, events: list[Event]) -> Remaining:
        """Return the plan for what remains, if the host died after these events."""
        first, *rest = (it for it in events if not str(it.node_id).endswith((LEFT, BACK)))
        workflow = replace(self._workflow, workflow=_with_local_ids(cut.tree))
        progress = Progress(encode(replace(first, data={**first.data, "workflow": workflow})))
        progress.read([("event", encode(replace(it, seq=n))) for n, it in enumerate(rest, 2)])
        died = RunResult(
            run_id=first.run_id,
            workflow_id=self._workflow.id,
            profile_id=self._profile.id,
            state=State.FAILED,
            error=ErrorInfo(INTERRUPTED, "The host died."),
            started_at="",
            finished_at="",
        )
        return Remainder(progress, died, self._profile).plan(None)

    def _since_the_last_place(self, cut: Cut, events: Iterable[Event]) -> list[str]:
        """Return the steps and waits that have begun since a checkpoint, written or of a lap."""
        begun: dict[str, None] = {}
        for event in events:
            if self._passes(cut, event):
                begun.clear()
            if event.node_id and event.type == NodeStarted.type:
                begun |= dict.fromkeys(cut.stands_for.get(event.node_id, [event.node_id]))
        return [each for each in begun if each in self._work]

    def _passes(self, cut: Cut, event: Event) -> bool:
        node_id = str(event.node_id).removesuffix(BACK)
        if node_id not in self._places or node_id in cut.stands_for:
            return False
        payload = payload_of(event)
        has_succeeded = isinstance(payload, NodeFinished) and payload.state is State.SUCCEEDED
        return has_succeeded or isinstance(payload, NodeStarted)


def _with_local_ids(node: Node) -> Node:
    """Return a copy of a tree as a file would have it, with no `CALL/` in any id."""
    return replace(with_children(node, _with_local_ids), id=local(node.id))
