"""Checks that each reference has the right type, and that its source is sure to have succeeded."""

from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from typing import Any, NamedTuple, assert_never

from roboarc.contracts import workflow as nodes
from roboarc.contracts.bindings import (
    INPUTS,
    Constant,
    First,
    Template,
    failure_read_by,
    form_of,
    reads_of,
    references_in,
)
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import Manifest, ValueSpec, type_name
from roboarc.contracts.reports import Issue
from roboarc.contracts.senses import Sense
from roboarc.contracts.text import quote
from roboarc.contracts.workflow import Node, Workflow, children_of, local, own_nodes
from roboarc.workflow.reference_types import (
    BadReference,
    ReferenceTypes,
    Resolved,
    check_comparison,
    check_value_ref,
)
from roboarc.workflow.values import Specs, input_specs, parameters

Facts = set[tuple[str, bool]]  # A node's id, and whether it is known to have succeeded or failed.

_ERROR = ValueSpec("object", True, fields=dict.fromkeys(nodes.ERROR_FIELDS, nodes.TEXT))


class Known(NamedTuple):
    """What is known of a workflow before its references are checked."""

    manifests: Mapping[str, Manifest]
    """Of each step that the profile can run, by the step's id."""
    senses: Mapping[str, Sense]
    no_laps: Set[str]
    """The id of each `repeat` to which `bind` will give a count of 0."""


def check_references(workflow: Workflow, known: Known) -> list[Issue]:
    """Check every reference in a workflow and in the workflows that it calls."""
    issues: list[Issue] = []
    _Checker(workflow, None, known, issues).check()
    return issues


def output_specs(workflow: Workflow, manifests: Mapping[str, Manifest]) -> Specs | None:
    """Return the specs of a workflow's outputs, or None if a mistake hides one of them."""
    return _Checker(workflow, None, Known(manifests, {}, set()), []).check()


class _Checker:
    """Checks one document: the workflow itself, or that of `call`."""

    def __init__(
        self, document: Workflow, call: nodes.CallNode | None, known: Known, issues: list[Issue]
    ) -> None:
        self._document = document
        self._call = call
        self._root = (call and call.body) or document.workflow
        self._known = known
        self._issues = issues
        self._nodes = {local(node.id): node for node in own_nodes(self._root)}
        self._sure: Facts = set()  # What is known at the node that is being visited.
        self._gains: dict[str, Facts] = {}  # What each node's success makes known.
        self._ways: dict[str, list[Facts]] = {}  # The gains of each way in which it can succeed.
        self._choosers: dict[str, list[str]] = {}  # Those with ways that are around each node.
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
        if self._call is None and self._document.start_when:
            self._check_condition(None, "start_when", self._document.start_when)
        self._sure |= self._visit(self._root)
        outputs = {}
        for name, binding in self._document.outputs.items():
            with self._reporting(self._call, f"{'workflow.' if self._call else ''}outputs.{name}"):
                if spec := self._spec_of(binding):
                    outputs[name] = spec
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
                gains = self._one_of(node, list(map(self._visit, node.children)))
            case nodes.FallbackNode():
                gains = self._visit_fallback(node)
            case nodes.RepeatNode():
                gains = self._visit(node.child)
                with self._assuming(gains):
                    self._check_conditions(node)
                if node.count == 0 or node.id in self._known.no_laps:
                    gains = set()
            case nodes.GuardNode():
                self._check_conditions(node)
                with self._assuming(self._implied(node.condition, True)):
                    gains = self._visit(node.child)
            case nodes.IfNode():
                self._check_conditions(node)
                for branch in children_of(node):
                    with self._assuming(self._implied(node.condition, branch is node.then)):
                        self._visit(branch)
                if node.otherwise:
                    self._one_of(node, [self._gains[local(it.id)] for it in children_of(node)])
            case nodes.CheckpointNode():
                for on_return in children_of(node):  # It may never run, so it makes nothing sure.
                    self._visit(on_return)
            case nodes.ForEachNode():
                self._visit_for_each(node)
            case nodes.CallNode():
                if isinstance(node.workflow, Workflow):
                    called = _Checker(node.workflow, node, self._known, self._issues)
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
        return self._one_of(node, may_succeed)

    def _one_of(self, node: Node, ways: list[Facts]) -> Facts:
        """Note the ways in which a node can succeed. Return what is sure whichever it takes."""
        if len(ways) == 1:
            return ways[0]
        self._ways[local(node.id)] = ways
        for below in own_nodes(node):
            self._choosers.setdefault(local(below.id), []).append(local(node.id))
        return set()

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
        with self._assuming(self._visit(node.child)):
            self._check_conditions(node)
            if node.collect is not None:
                self._check_collect(node)
        self._types.items = outer

    def _check_collect(self, node: nodes.ForEachNode) -> None:
        """Check what a loop collects. What it reads need not be sure."""
        with self._reporting(node, "collect"):
            if not node.collect:
                raise BadReference("invalid_binding", "It is empty. Leave it out.")
            for reference in references_in(node.collect):
                self._read_option(reference)
            if spec := self._spec_of(node.collect):
                self._declare(
                    node, {"collected": ValueSpec("list", True, items=spec), **node.gives()}
                )

    def _implied(self, condition: Condition, holds: bool) -> Facts:
        """Return the facts that follow if a condition `holds`, or if it does not.

        Only a test of a race's `winner` gives any: it can settle which child succeeded.
        """
        if condition.parts:
            return set().union(*(self._implied(*each) for each in condition.implied(holds)))
        race = self._nodes.get((condition.ref or "").removesuffix(".winner"))
        is_plain = condition.op in ("eq", "ne") and condition.value_ref is None
        if not (isinstance(race, nodes.RaceNode) and is_plain):
            return set()
        is_named = (condition.op == "eq") == holds
        ids = [local(child.id) for child in race.children]
        winners = [each for each in ids if (each == condition.value) == is_named]
        return self._gains.get(winners[0], set()) if len(winners) == 1 else set()

    def _outputs_before_visit(self, node: Node) -> Specs | None:
        """Return the specs of a node's outputs, or None if they are unknown until it is visited."""
        if isinstance(node, nodes.CapabilityNode):
            manifest = self._known.manifests.get(node.id)
            return manifest.outputs if manifest else None
        collects = isinstance(node, nodes.ForEachNode) and node.collect
        if collects or isinstance(node, nodes.CallNode):
            return None
        return node.gives()

    def _declare(self, node: Node, outputs: Specs | None) -> None:
        """Make a node's outputs known to references, and its `error`."""
        self._types.given[local(node.id)] = (
            None if outputs is None else {"error": _ERROR, **outputs}
        )

    def _check_bindings(self, node: Node) -> None:
        if (
            not node.bind
            or (wanted := parameters(node, self._known.manifests.get(node.id))) is None
        ):
            return
        for name, binding in node.bind.items():
            with self._reporting(node, f"bind.{name}"):
                if other := _also_given(node, name):
                    message = f"{quote(name)} is in both {other} and bind; keep one."
                    raise BadReference("invalid_binding", message)
                for reference, in_first in reads_of(binding):
                    (self._read_option if in_first else self._read)(reference)
                if self._needs(binding) != set():
                    message = (
                        "Nothing in this 'first' is sure to have a value. End its list with"
                        " something that is, such as {value: …}."
                    )
                    raise BadReference("unavailable_reference", message)
                if name in wanted:
                    self._types.check_fit(binding, wanted[name], name)

    def _check_conditions(self, node: Node) -> None:
        for key, condition in node.conditions().items():
            self._check_condition(node, key, condition)

    def _check_condition(self, node: Node | None, key: str, condition: Condition) -> None:
        lap = {local(it.id) for it in own_nodes(node)} if node and key == "until" else set()
        for test, passes in condition.demands():
            with self._reporting(node, key):
                if test.ref is None:
                    spec = sense.spec if (sense := self._known.senses.get(test.sense)) else None
                elif passes and self._types.find(test.ref).source in lap:
                    spec = self._read_after_a_lap(test.ref, test)
                else:
                    spec = self._read(test.ref)
                self._types.refuse_reference_as_text(test, spec)
                if spec and test.ref is not None:
                    check_comparison(test, spec)
                if test.value_ref is not None and (value := self._read(test.value_ref)) and spec:
                    check_value_ref(test, spec, value)

    # Whether a value is sure

    def _spec_of(self, binding: Any) -> ValueSpec | None:
        """Check a `collect` or an output, and return its spec."""
        for reference in references_in(binding):
            self._types.find(reference)
        return self._types.spec_of(binding, lambda part: self._needs(part) == set())

    def _needs(self, binding: Any) -> Facts | None:
        """Return the further facts that would give a binding all its value, or None."""
        match form := form_of(binding):
            case str():
                found = self._types.find(form)
                if found.source in self._types.items or self._is_missing(found):
                    return None if found.optional else set()
                return None if found.optional else {self._fact_for(found)} - self._sure
            case Constant():
                return set()
            case First(options):
                needs = [it for each in options if (it := self._needs(each)) is not None]
                return set() if self._covers(needs, self._sure) else None
            case Template():
                parts: Iterable[Any] = form.references()
            case list() | dict():
                parts = form.values() if isinstance(form, dict) else form
        needs = []
        for part in parts:
            if (need := self._needs(part)) is None:
                return None
            needs.append(need)
        return set().union(*needs)

    def _covers(self, needs: list[Facts], facts: Facts) -> bool:
        """Return whether one of `needs` is met, however the nodes of `facts` have succeeded."""
        needs = [each - facts for each in needs]
        around = {it for each in needs for name, _ in each for it in self._choosers.get(name, ())}
        choices = (self._ways[name] for name in around if (name, True) in facts)
        return not all(needs) or any(
            all(self._covers(needs, way) for way in ways) for ways in choices
        )

    def _read_option(self, reference: str) -> None:
        """Check a reference in a `first` or a `collect`. Its node must have come before."""
        source = self._types.find(reference).source
        if source in self._nodes and source not in self._gains:
            message = f"Node {source!r} cannot have ended when {reference!r} is read."
            raise BadReference("unavailable_reference", message)

    def _read_after_a_lap(self, reference: str, test: Condition) -> ValueSpec | None:
        """Return the spec of what an `until` tests in its lap. A null will fail the test."""
        self._read_option(reference)
        if failure_read_by(reference) and (test.op, test.value) == ("eq", ""):
            message = (
                f"This never holds: {reference!r} is null where the node succeeds, and a null fails"
                " every test. To end at a lap that went well, test an output of that lap."
            )
            raise BadReference("unavailable_reference", message)
        return self._types.find(reference).spec

    def _read(self, reference: str) -> ValueSpec | None:
        """Return a reference's spec. Raises `BadReference` unless it is sure to have a value."""
        found = self._types.find(reference)
        if self._is_missing(found):
            return None
        fact = self._fact_for(found)
        if found.source not in self._types.items and fact not in self._sure:
            ended = "succeeded" if fact[1] else "failed"
            message = (
                f"Node {found.source!r} is not sure to have {ended} when {reference!r} is read."
            )
            raise BadReference("unavailable_reference", message)
        if found.optional:
            message = (
                f"The output {reference!r} is optional. In a 'bind', or where it is collected, a"
                " {first: […]} gives something else where it has no value."
            )
            raise BadReference("unavailable_reference", message)
        return found.spec

    def _is_missing(self, found: Resolved) -> bool:
        """Return whether the profile lacks the source's capability, which is reported already."""
        node = self._nodes.get(found.source)
        return found.spec is None and isinstance(node, nodes.CapabilityNode)

    def _fact_for(self, found: Resolved) -> tuple[str, bool]:
        """Return how the source must have ended, for a reference to have a value."""
        outputs = self._types.given.get(found.source)
        is_ours = outputs is None or outputs.get("error") is _ERROR
        return found.source, not (found.fields[:1] == ["error"] and is_ours)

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
