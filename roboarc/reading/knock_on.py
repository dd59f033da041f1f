"""Tells a mistake of the author's from an issue that only a stand-in has caused."""

from collections.abc import Iterable, Set

from roboarc.contracts.reports import Issue
from roboarc.contracts.values import readings
from roboarc.contracts.workflow import Workflow, documents, scope, walk

_OF_THE_NODE_ALONE = ("capability_", "unknown_input", "missing_input")


class KnockOn:
    def __init__(self, rough: Workflow, lost: Set[str]) -> None:
        """`lost` has the names that went with what was replaced, each with its call's scope."""
        self._lost = lost
        self._nodes = {node.id: node for node in walk(rough.workflow)}
        self._documents = documents(rough)

    def may_explain(self, issue: Issue) -> bool:
        if not self._lost or issue.code.startswith(_OF_THE_NODE_ALONE):
            return False
        if issue.code == "unavailable_reference":  # A stand-in makes nothing sure.
            return True
        path = issue.path or ""
        called = f"{issue.node_id}/" if issue.node_id else ""
        outputs = f"node:{issue.node_id}.workflow.outputs." if called else "outputs."
        if path.startswith(outputs):
            reference = self._documents[called].outputs[path.removeprefix(outputs)]
            return self._reads_lost(called, [reference])
        if issue.node_id is None:
            return not path.startswith("inputs.")
        try:
            return self._reads_lost(scope(issue.node_id), self._nodes[issue.node_id].reads())
        except ValueError:  # A binding that is wrong in itself.
            return False

    def _reads_lost(self, within: str, references: Iterable[str]) -> bool:
        sources = (source for reference in references for source, _ in readings(reference))
        return any(within + source in self._lost for source in sources)
