"""Checks that each reference has the right type, and that its source is sure to have succeeded."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import and_, or_

from roboarc.contracts import workflow as nodes
from roboarc.contracts.manifest import NUMERIC_TYPES, TEXT_TYPES, Manifest, ValueSpec, ValueType
from roboarc.contracts.reports import Issue
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import Node, Template, Workflow, children_of, walk
from roboarc.preflight import templates

Sure = int  # A bit for each node that is sure to have succeeded. Sets would be copied at each.

_FITS: dict[ValueType, frozenset[str]] = {
    "string": TEXT_TYPES,
    "map_location": TEXT_TYPES,
    "boolean": frozenset({"boolean"}),
    "integer": NUMERIC_TYPES,
    "duration_ms": NUMERIC_TYPES,
    "number": frozenset({"number"}),
}


class _Refused(Exception):
    """Carries an issue's code and message."""


def check_references(workflow: Workflow, manifests: dict[str, Manifest]) -> list[Issue]:
    """`manifests` has an entry for each capability node that the profile can run."""
    checker = _Checker(workflow, manifests)
    checker.visit(workflow.workflow, 0)
    return checker.issues


class _Checker:
    def __init__(self, workflow: Workflow, manifests: dict[str, Manifest]) -> None:
        self.issues: list[Issue] = []
        self._manifests = manifests
        self._nodes = {node.id: node for node in walk(workflow.workflow)}
        self._bits = {node_id: 1 << number for number, node_id in enumerate(self._nodes)}
        self._sure_after: dict[str, Sure] = {}
        self._inputs = {f"inputs.{name}": spec for name, spec in workflow.inputs.items()}
        self._specs = dict(self._inputs)
        for node in self._nodes.values():
            self._specs.update((f"{node.id}.{name}", spec) for name, spec in self._outputs(node))

    def visit(self, node: Node, sure: Sure) -> Sure:
        """Given what is sure before `node`, return what is sure once it has succeeded."""
        match node:
            case nodes.CapabilityNode() if node.id in self._manifests:
                for name, source in node.bind.items():
                    with self._reporting(node, f"bind.{name}"):
                        self._check_binding(node, name, source, sure)
            case nodes.IfNode():
                with self._reporting(node, "condition"):
                    self._check_condition(node.condition, sure)
                for branch in children_of(node):
                    self.visit(branch, sure | self._implied(node.condition, branch is node.then))
            case nodes.SequenceNode():
                for child in node.children:
                    sure = self.visit(child, sure)
            case nodes.RaceNode() | nodes.FallbackNode():
                sure = reduce(and_, [self.visit(child, sure) for child in node.children])
            case _:
                sure = reduce(or_, [self.visit(child, sure) for child in children_of(node)], sure)
        self._sure_after[node.id] = sure = sure | self._bits[node.id]
        return sure

    def _implied(self, condition: nodes.Condition, holds: bool) -> Sure:
        """A test of a race's `winner` can settle which of its children succeeded."""
        race = self._nodes.get(condition.ref.rpartition(".")[0])
        if not isinstance(race, nodes.RaceNode) or condition.op not in ("eq", "ne"):
            return 0
        is_named = (condition.op == "eq") == holds
        winners = [each.id for each in race.children if (each.id == condition.value) == is_named]
        return self._sure_after.get(winners[0], 0) if len(winners) == 1 else 0

    def _outputs(self, node: Node) -> Iterator[tuple[str, ValueSpec]]:
        if isinstance(node, nodes.RaceNode):
            yield "winner", ValueSpec("string", True, enum=[child.id for child in node.children])
        elif node.id in self._manifests:
            yield from self._manifests[node.id].outputs.items()

    def _check_binding(
        self, node: nodes.CapabilityNode, name: str, source: str | Template, sure: Sure
    ) -> None:
        if name in node.args:
            raise _Refused("invalid_binding", f"{quote(name)} is in both args and bind; keep one.")
        given = self._type_of(source, sure)
        wanted = self._manifests[node.id].inputs.get(name)
        if given and wanted and wanted.type not in _FITS[given]:
            what = "a template" if isinstance(source, Template) else repr(source)
            raise _Refused(
                "reference_type_mismatch", f"{name!r} takes {wanted.type}, but {what} is {given}."
            )

    def _type_of(self, source: str | Template, sure: Sure) -> ValueType | None:
        if isinstance(source, str):
            spec = self._spec_of(source, sure)
            return spec.type if spec else None
        try:
            references = templates.references(source)
        except ValueError as error:
            raise _Refused("invalid_binding", str(error)) from None
        for reference in references:
            self._spec_of(reference, sure)
        return "string"

    def _check_condition(self, condition: nodes.Condition, sure: Sure) -> None:
        spec = self._spec_of(condition.ref, sure)
        if spec is None:
            return
        if spec.type in NUMERIC_TYPES:
            spec = ValueSpec("number")  # Any threshold will do, in range or not.
        elif condition.op not in ("eq", "ne"):
            message = f"{condition.ref!r} is {spec.type}: compare it with eq or ne."
            raise _Refused("reference_type_mismatch", message)
        if problem := spec.problem(condition.value):
            message = f"The value to compare with {condition.ref!r} {problem}"
            raise _Refused("reference_type_mismatch", message)

    def _spec_of(self, reference: str, sure: Sure) -> ValueSpec | None:
        """None if the source is a capability that the profile lacks, which is reported already."""
        source = reference.rpartition(".")[0]
        spec = self._specs.get(reference)
        if spec is None:
            is_capability = isinstance(self._nodes.get(source), nodes.CapabilityNode)
            if is_capability and source not in self._manifests:
                return None
            hint = did_you_mean(reference, self._specs)
            raise _Refused("unknown_reference", f"Nothing gives {quote(reference)}.{hint}")
        if reference in self._inputs:
            return spec
        if not sure & self._bits[source]:
            message = f"Node {source!r} is not sure to have succeeded when {reference!r} is read."
            raise _Refused("unavailable_reference", message)
        if not spec.required:
            raise _Refused("unavailable_reference", f"The output {reference!r} is optional.")
        return spec

    @contextmanager
    def _reporting(self, node: Node, key: str) -> Iterator[None]:
        try:
            yield
        except _Refused as refused:
            code, message = refused.args
            self.issues.append(Issue(code, message, node_id=node.id, path=f"node:{node.id}.{key}"))
