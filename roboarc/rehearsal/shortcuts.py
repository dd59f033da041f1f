"""Leaves out of a trial what cannot change its findings, so that a long workflow stays quick.

A *part* is a child of a sequence around the step that is tried. Once a run has been seen to get
past a part, later trials have a `wait` of the same length in its place, unless data ties it to
what is kept, or a value that it reads has been chosen otherwise. A step or a call that stays is
given the arguments that it had, so that it does not keep the parts that it reads.

So a rehearsal's time grows in step with the workflow. It grows faster for a `fallback` of very many
children, for a long cleanup or parallel branch, and where conditions tie each part to the last.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from itertools import chain, groupby
from typing import Any, NamedTuple

from msgspec.structs import replace

from roboarc.contracts import workflow as nodes
from roboarc.contracts.base import DAY_MS
from roboarc.contracts.bindings import INPUTS, references_in, sources_of
from roboarc.contracts.events import Event, parse_time
from roboarc.contracts.payloads import NodeFinished, NodeStarted
from roboarc.contracts.results import State
from roboarc.contracts.workflow import Node, scope, walk, with_children
from roboarc.rehearsal.origins import Origin, Origins
from roboarc.rehearsal.staging import Loop
from roboarc.rehearsal.steering import Route
from roboarc.robot.profile import Profile
from roboarc.workflow.checkpoints import checkpoints_in, places_in
from roboarc.workflow.resources import lasting_steps, resources_below

# After a fault in one of these, a run can go on with other values. Of a `repeat`, it is the last
# lap that may be given up, unless a later node reads it.
_CHANGING = nodes.AskNode | nodes.FallbackNode | nodes.RaceNode | nodes.RepeatNode


class Cut(NamedTuple):
    """The tree for the trials of one step."""

    tree: Node
    stands_for: dict[str, list[str]]
    """By the id of each `wait` that replaces some parts, the nodes that those would have begun."""
    untried: dict[str, Hashable]
    """The parts that could go too, once a run has got past them, each with its key."""


class _Passage(NamedTuple):
    """How a run got past a part."""

    ms: int
    begun: list[str]
    args: dict[str, Any]  # Of a step or a call, with those that are bound.
    passes_a_place: bool
    is_lasting: bool  # Whether a step of it would be asked about after a crash.
    commits: bool  # Whether it keeps a run from going back at once, as an `ask` does.


class _Ties(NamedTuple):
    """How data ties a part to the rest of the tree."""

    readers: set[str]
    sources: set[str]  # The nodes outside it that it reads, and all those around them.
    choices: list[Origin]  # The inputs and the nodes whose chosen values it reads.


class _Side(NamedTuple):
    """The parts of one sequence that come before the step, or after it."""

    parts: list[str]
    is_before: bool
    in_a_loop: bool


class Shortcuts:
    """Cuts the tree down for each step's trials, by what it has learnt from earlier runs."""

    def __init__(self, root: Node, profile: Profile) -> None:
        self._origins = origins = Origins(root)
        self._lines = {id: {each.id for each in origins.path_to(id)} for id in origins.nodes}
        self._readers: dict[str, set[str]] = defaultdict(set)
        for node in origins.nodes.values():
            for source in _sources_of(node):
                self._readers[source].add(node.id)
        self._ties = cache(self._find_ties)
        self._needs_the_robot = cache(lambda id: bool(resources_below(origins.nodes[id], profile)))
        self._has_a_checkpoint = cache(lambda id: any(checkpoints_in(origins.nodes[id])))
        self._places = {getattr(each, "child", each).id for each in places_in(root)}
        self._lasting = {step.id for step in lasting_steps(root, profile)}
        self._committing = {id for id, node in origins.nodes.items() if _commits(node, profile)}
        self._bound = {id for id, node in origins.nodes.items() if _binds_only_arguments(node)}
        self._passages: dict[Hashable, _Passage] = {}

    def cut(self, target: Node, route: Route, *, interrupted: bool) -> Cut:
        """Return the tree for trials of `target`. One that is to be `interrupted` keeps more."""
        sides, affected = self._sides_of(target)
        parts = [id for side in sides for id in side.parts if id not in affected]
        bound = self._bound.intersection(parts)
        choice = cache(route.choice_of)
        keys = {
            id: (id, route.laps, *map(choice, self._ties(id).choices))
            for id in [*self._unread(parts, bound), *bound]
        }
        passed = {id: self._passages[key] for id, key in keys.items() if key in self._passages}
        kept = self._landmarks(target, sides, passed) if interrupted else set()
        going = [id for id in parts if id in passed and id not in kept]
        dropped = {id: passed[id] for id in self._unread(going, bound & passed.keys())}
        tree, stands_for = target, dict[str, list[str]]()
        for parent, _ in self._origins.lineage(target):
            if isinstance(parent, nodes.SequenceNode):
                children = [
                    _unbound(it, passed[it.id].args) if it.id in bound and it.id in passed else it
                    for it in _shortened(parent, dropped, stands_for)
                ]
                parent = replace(parent, children=children)
            tree = _with_child(parent, tree)
        return Cut(tree, stands_for, {id: key for id, key in keys.items() if id not in passed})

    def learn(self, cut: Cut, events: Iterable[Event]) -> None:
        """Note which of a cut's untried parts a run with no fault got past."""
        untried, begun = dict(cut.untried), defaultdict[str, list[Event]](list)
        for event in events:
            if event.node_id and event.type == NodeStarted.type:
                for part in untried.keys() & self._lines.get(event.node_id, ()):
                    begun[part].append(event)
            elif event.node_id in untried and event.type == NodeFinished.type:
                key = untried.pop(event.node_id)
                if event.data["state"] == State.SUCCEEDED:
                    self._passages[key] = self._passage(begun[event.node_id], event)

    def _passage(self, starts: list[Event], end: Event) -> _Passage:
        seconds = parse_time(end.occurred_at) - parse_time(starts[0].occurred_at)
        begun = list(dict.fromkeys(str(event.node_id) for event in starts))
        return _Passage(
            round(seconds * 1000),
            begun,
            starts[0].data.get("args") or {},
            passes_a_place=not self._places.isdisjoint(begun),
            is_lasting=not self._lasting.isdisjoint(begun),
            commits=not self._committing.isdisjoint(begun),
        )

    def _sides_of(self, target: Node) -> tuple[list[_Side], set[str]]:
        """Return the parts around a step, and those of them that a fault there may affect."""
        sides, affected = list[_Side](), set[str]()
        readers_matter = isinstance(target, _CHANGING)
        for parent, child in self._origins.lineage(target):
            readers_matter |= isinstance(parent, _CHANGING)
            if self._origins.is_cleanup(child):  # A cleanup's later stops run even if it is cut.
                sides.clear()
            elif isinstance(parent, Loop):
                sides = [side._replace(in_a_loop=True) for side in sides]
            elif isinstance(parent, nodes.SequenceNode):
                ids = [each.id for each in parent.children]
                at = ids.index(child.id)
                sides += [_Side(ids[:at], True, False), _Side(ids[at + 1 :], False, False)]
                affected.add(child.id)
                for id in ids[at + 1 :] if readers_matter else ():
                    if not (self._ties(id).sources - self._lines[parent.id]).isdisjoint(affected):
                        affected.add(id)
        return sides, affected

    def _unread(self, parts: list[str], unbound: set[str]) -> list[str]:
        """Return the most of these parts that can go together: only the `unbound` read them."""
        going, count = set(parts), None
        while count != len(going):
            count = len(going)
            for id in reversed(parts):
                if any(
                    self._lines[it].isdisjoint(going) for it in self._ties(id).readers - unbound
                ):
                    going.discard(id)
        return [id for id in parts if id in going]

    def _landmarks(self, target: Node, sides: list[_Side], passed: dict[str, _Passage]) -> set[str]:
        """Return the parts that decide where a run makes way, and how it can be taken up."""
        kept: list[str] = []
        for side in sides:
            parts = [id for id in side.parts if id in passed]
            places = [id for id in parts if passed[id].passes_a_place]
            if side.in_a_loop or not side.is_before:  # The run may go on into these.
                kept += places[:1]
            if side.in_a_loop or side.is_before:  # It may have come through these.
                since = parts[parts.index(places[-1]) + 1 :] if places else parts
                lasting = [id for id in since if passed[id].is_lasting]
                committing = [id for id in since if passed[id].commits]
                kept += [*places[-1:], *lasting[:1], *lasting[-1:], *committing[:1]]
        for has_it in (self._needs_the_robot, self._has_a_checkpoint):
            if not any(map(has_it, [target.id, *kept])):
                kept += [id for id in passed if has_it(id)][:1]
        return set(kept)

    def _find_ties(self, part_id: str) -> _Ties:
        inside = {node.id: node for node in walk(self._origins.nodes[part_id])}
        sources = {id for node in inside.values() for id in _sources_of(node) if id not in inside}
        origins = (
            origin
            for node in inside.values()
            for reference in node.reads()
            for origin in self._origins.of(node, reference)
        )
        return _Ties(
            readers={reader for id in inside for reader in self._readers[id]} - inside.keys(),
            sources={around for id in sources for around in self._lines.get(id, ())},
            choices=sorted({origin[: 2 if origin[0] == INPUTS else 1] for origin in origins}),
        )


def _shortened(
    sequence: nodes.SequenceNode, dropped: dict[str, _Passage], stands_for: dict[str, list[str]]
) -> Iterator[Node]:
    """Yield a sequence's children, with one `wait` for each row of dropped ones."""
    for is_dropped, row in groupby(sequence.children, lambda child: child.id in dropped):
        if not is_dropped:
            yield from row
            continue
        ids = [child.id for child in row]
        stands_for[ids[0]] = [each for id in ids for each in dropped[id].begun]
        yield nodes.WaitNode(id=ids[0], duration_ms=min(sum(dropped[id].ms for id in ids), DAY_MS))


def _binds_only_arguments(node: Node) -> bool:
    takes_arguments = isinstance(node, nodes.CapabilityNode | nodes.CallNode)
    return takes_arguments and bool(node.bind) and node.bind.keys().isdisjoint(node.bindable)


def _unbound(node: Node, args: dict[str, Any]) -> Node:
    """Return a step or a call with these arguments in place of its bindings. A `wait` has none."""
    return replace(node, args=args, bind={}) if node.bind else node


def _commits(node: Node, profile: Profile) -> bool:
    if isinstance(node, nodes.CapabilityNode):
        return not profile.capability(node.capability).resumable
    return isinstance(node, nodes.AskNode | nodes.EnsureNode)


def _with_child(parent: Node, new: Node) -> Node:
    return with_children(parent, lambda child: new if child.id == new.id else child)


def _sources_of(node: Node) -> Iterator[str]:
    """Yield the id of each node whose outputs `node` may read."""
    yield from (scope(node.id) + source for source in sources_of(node.reads()))
    if isinstance(node, nodes.CallNode) and isinstance(node.workflow, nodes.Workflow):
        read = chain.from_iterable(map(references_in, node.workflow.outputs.values()))
        yield from (f"{node.id}/{source}" for source in sources_of(read))
