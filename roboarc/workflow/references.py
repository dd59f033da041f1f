"""Checks that each reference has the right type, and that its source is sure to have succeeded."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import assert_never

from msgspec.structs import replace

from roboarc.contracts import workflow as nodes
from roboarc.contracts.bindings import INPUTS, references_in
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import Manifest, ValueSpec, type_name
from roboarc.contracts.reports import Issue
from roboarc.contracts.text import quote
from roboarc.contracts.workflow import Node, Workflow, children_of, local, own_nodes
from roboarc.workflow.reference_types import (
    BadReference,
    ReferenceTypes,
    Resolved,
    check_comparison,
)
from roboarc.workflow.values import Specs, input_specs, parameters

Facts = set[tuple[str, bool]]  # A node's id, and whether it is known to have succeeded or failed.

_ERROR = ValueSpec("object", True, fields=dict.fromkeys(nodes.ERROR_FIELDS, nodes.TEXT))


def check_references(workflow: Workflow, manifests: Mapping[str, Manifest]) -> list[Issue]:
    """Check every reference in a workflow and in the workflows that it calls.

    `manifests` has the manifest of each step that the profile can run, by the step's id.
    """
    issues: list[Issue] = []
    _Checker(workflow, None, manifests, issues).check()
    return issues


class _Checker:
    """Checks one document: the workflow itself, or that of `call`."""

    def __init__(
        self,
        document: Workflow,
        call: nodes.CallNode | None,
        manifests: Mapping[str, Manifest],
        issues: list[Issue],
    ) -> None:
        self._document = document
        self._call = call
        self._root = (call and call.body) or document.workflow
        self._manifests = manifests
        self._issues = issues
        self._nodes = {local(node.id): node for node in own_nodes(self._root)}
        self._alternatives = {
            local(child.id)
            for node in self._nodes.values()
            if isinstance(node, nodes.FallbackNode)
            for child in node.children
        }
        self._sure: Facts = set()  # What is known at the node that is being visited.
        self._gains: dict[str, Facts] = {}  # What each node's success makes known.
        self._types = ReferenceTypes()
        for node in self._nodes.values():
            self._declare(node, self._outputs_before_visit(node))
        if document.inputs:
            self._types.given[INPUTS] = input_specs(document)
            self._sure.add((INPUTS, True))

    def check(self) -> Specs | None:
        """Check the document, and return the specs of its outputs, or None if one is unknown.

        An output is `required` if it is sure to have a value when the document succeeds.
        """
        self._sure |= self._visit(self._root)
        outputs = {}
        for name, reference in self._document.outputs.items():
            with self._reporting(self._call, f"{'workflow.' if self._call else ''}outputs.{name}"):
                found = self._types.find(reference)
                if found.spec:
                    is_sure = self._is_sure(found) and not found.optional
                    outputs[name] = replace(found.spec, required=is_sure)
        return outputs if len(outputs) == len(self._document.outputs) else None

    def _visit(self, node: Node) -> Facts:
        """Check `node` and all below it, and return the facts that its success makes sure."""
        self._check_bindings(node)
        gains: Facts = set()
        match node:
            case nodes.CapabilityNode() | nodes.WaitNode() | nodes.FailNode() | nodes.AskNode():
                pass
            case nodes.SequenceNode():
                for child in node.children:
                    gains |= (latest := self._visit(child))
                    self._sure |= latest
                self._sure -= gains
            case (
                nodes.ParallelAllNode()
                | nodes.TimeoutNode()
                | nodes.RetryNode()
                | nodes.EnsureNode()
            ):
                gains = gains.union(*map(self._visit, children_of(node)))
            case nodes.RaceNode():
                gains = set.intersection(*map(self._visit, node.children))
            case nodes.FallbackNode():
                gains = self._visit_fallback(node)
            case nodes.RepeatNode():
                gains = self._visit(node.child)
                with self._assuming(gains):
                    self._check_conditions(node)
            case nodes.GuardNode():
                self._check_conditions(node)
                with self._assuming(self._implied(node.condition, True)):
                    gains = self._visit(node.child)
            case nodes.IfNode():
                self._check_conditions(node)
                for branch in children_of(node):
                    with self._assuming(self._implied(node.condition, branch is node.then)):
                        self._visit(branch)
            case nodes.CheckpointNode():
                for on_return in children_of(node):  # It may never run, so it makes nothing sure.
                    self._visit(on_return)
            case nodes.ForEachNode():
                self._visit_for_each(node)
            case nodes.CallNode():
                if isinstance(node.workflow, Workflow):
                    called = _Checker(node.workflow, node, self._manifests, self._issues)
                    self._declare(node, called.check())
            case _:
                assert_never(node)
        gains = self._gains[local(node.id)] = gains | {(local(node.id), True)}
        return gains

    def _visit_fallback(self, node: nodes.FallbackNode) -> Facts:
        gains = []
        for child in node.children:
            gains.append(self._visit(child))
            self._sure.add((local(child.id), False))
        self._sure -= {(local(child.id), False) for child in node.children}
        # A child that always fails, as the last often does, cannot be the one that succeeded.
        may_succeed = [
            g
            for g, child in zip(gains, node.children, strict=True)
            if not nodes.always_fails(child)
        ]
        return may_succeed[0] if len(may_succeed) == 1 else set()

    def _visit_for_each(self, node: nodes.ForEachNode) -> None:
        """Check a loop. Its list may be empty, so its success makes nothing inside it sure."""
        outer, item = self._types.items, None
        with self._reporting(node, "as"):
            if node.item in outer or node.item in self._nodes or node.item == INPUTS:
                message = f"References already use the name {node.item!r}. Choose another."
                raise BadReference("invalid_binding", message)
        with self._reporting(node, "in"):
            if (spec := self._read(node.over)) and not (item := spec.items or None):
                message = f"'in' takes a list, but {node.over!r} is {type_name(spec)}."
                raise BadReference("reference_type_mismatch", message)
        self._types.items = {**outer, node.item: item}
        self._visit(node.child)
        if node.collect:
            with self._reporting(node, "collect"):
                found = self._types.find(node.collect)
                if found.source not in (local(below.id) for below in own_nodes(node.child)):
                    self._read(node.collect)
                if found.spec:
                    self._declare(node, {"collected": ValueSpec("list", True, items=found.spec)})
        self._types.items = outer

    def _implied(self, condition: Condition, holds: bool) -> Facts:
        """Return the facts that follow if a condition `holds`, or if it does not.

        Only a test of a race's `winner` gives any: it can settle which child succeeded.
        """
        if condition.parts:
            return set().union(*(self._implied(*each) for each in condition.implied(holds)))
        race = self._nodes.get((condition.ref or "").removesuffix(".winner"))
        if not isinstance(race, nodes.RaceNode) or condition.op not in ("eq", "ne"):
            return set()
        is_named = (condition.op == "eq") == holds
        ids = [local(child.id) for child in race.children]
        winners = [each for each in ids if (each == condition.value) == is_named]
        return self._gains.get(winners[0], set()) if len(winners) == 1 else set()

    def _outputs_before_visit(self, node: Node) -> Specs | None:
        """Return the specs of a node's outputs, or None if they are unknown until it is visited."""
        if isinstance(node, nodes.CapabilityNode):
            return self._manifests[node.id].outputs if node.id in self._manifests else None
        collects = isinstance(node, nodes.ForEachNode) and node.collect
        if collects or isinstance(node, nodes.CallNode):
            return None
        return node.gives()

    def _declare(self, node: Node, outputs: Specs | None) -> None:
        """Make a node's outputs known to references. A child of a fallback also gives `error`."""
        if outputs is not None and local(node.id) in self._alternatives:
            outputs = {"error": _ERROR, **outputs}
        self._types.given[local(node.id)] = outputs

    def _check_bindings(self, node: Node) -> None:
        if not node.bind or (wanted := parameters(node, self._manifests.get(node.id))) is None:
            return
        for name, binding in node.bind.items():
            with self._reporting(node, f"bind.{name}"):
                if other := _also_given(node, name):
                    message = f"{quote(name)} is in both {other} and bind; keep one."
                    raise BadReference("invalid_binding", message)
                for reference in references_in(binding):
                    self._read(reference)
                if name in wanted:
                    self._types.check_fit(binding, wanted[name], name)

    def _check_conditions(self, node: Node) -> None:
        for key, condition in node.conditions().items():
            for test in condition.tests():
                with self._reporting(node, key):
                    if test.ref is not None and (spec := self._read(test.ref)):
                        check_comparison(test, spec)

    def _read(self, reference: str) -> ValueSpec | None:
        """Return a reference's spec. Raises `BadReference` unless it is sure to have a value."""
        found = self._types.find(reference)
        if found.spec is None and isinstance(self._nodes.get(found.source), nodes.CapabilityNode):
            return None  # The profile lacks the capability, which is reported already.
        if not self._is_sure(found):
            ended = "failed" if self._is_error(found) else "succeeded"
            message = (
                f"Node {found.source!r} is not sure to have {ended} when {reference!r} is read."
            )
            raise BadReference("unavailable_reference", message)
        if found.optional:
            raise BadReference("unavailable_reference", f"The output {reference!r} is optional.")
        return found.spec

    def _is_error(self, found: Resolved) -> bool:
        outputs = self._types.given.get(found.source)
        return found.fields[:1] == ["error"] and (outputs is None or outputs["error"] is _ERROR)

    def _is_sure(self, found: Resolved) -> bool:
        is_item = found.source in self._types.items
        return is_item or (found.source, not self._is_error(found)) in self._sure

    @contextmanager
    def _assuming(self, facts: Iterable[tuple[str, bool]]) -> Iterator[None]:
        new = set(facts) - self._sure
        self._sure |= new
        yield
        self._sure -= new

    @contextmanager
    def _reporting(self, node: Node | None, key: str) -> Iterator[None]:
        """Turn what the block raises into an issue at `key` of `node`."""
        node_id, path = (node.id, f"node:{node.id}.{key}") if node else (None, key)
        try:
            yield
        except BadReference as refused:
            code, message = refused.args
            self._issues.append(Issue(code, message, node_id=node_id, path=path))
        except ValueError as error:  # A binding that is not well formed, or a type too deep.
            self._issues.append(Issue("invalid_binding", str(error), node_id=node_id, path=path))


def _also_given(node: Node, name: str) -> str | None:
    """Return where else the node gives `name`, besides in `bind`, or None."""
    if isinstance(node, nodes.CapabilityNode | nodes.CallNode):
        return "args" if name in node.args else None
    is_given = name in node.bindable and getattr(node, name) not in (None, nodes.BOUND)
    return "the node" if is_given else None
