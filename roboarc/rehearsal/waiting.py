"""The longest that an urgent job can wait for a run to make way, or to end.

It follows from the tree and its deadlines alone, so it holds for a real robot too. A job is held up
from the run's start, or from a node that cannot simply be done again, until the next checkpoint.
"""

import math
from collections.abc import Iterable, Mapping
from functools import reduce
from operator import attrgetter
from typing import Any, NamedTuple, assert_never

from roboarc.contracts import workflow as nodes
from roboarc.contracts.base import DAY_MS
from roboarc.contracts.bindings import INPUTS
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.workflow import Node, Workflow, children_of
from roboarc.rehearsal.origins import Origins
from roboarc.rehearsal.report import Wait, longest_stop, total_ms
from roboarc.robot.profile import Profile
from roboarc.workflow.checkpoints import checkpoints_in
from roboarc.workflow.resources import lasting_steps


class _Chain(NamedTuple):
    """Waits that follow each other: their total, and how many times each comes."""

    ms: float
    counts: dict[tuple[str, str, int | None], int]

    def then(self, later: "_Chain") -> "_Chain":
        more = {key: self.counts.get(key, 0) + times for key, times in later.counts.items()}
        return _Chain(self.ms + later.ms, self.counts | more)

    def times(self, number: int) -> "_Chain":
        return _Chain(float(self.ms) * number, {key: n * number for key, n in self.counts.items()})


_NOTHING = _Chain(0, {})
_ms = attrgetter("ms")


class _Path(NamedTuple):
    """The longest waits that are still going on at the end of a way through a node.

    Each is None if no such job can still be waiting there.
    """

    through: _Chain | None = None
    """What it adds for a job that was waiting as the node began."""
    begun: _Chain | None = None
    """The wait of a job that came later."""

    def then(self, later: "_Path") -> "_Path":
        carried = _joined(self.begun, later.through)
        return _Path(_joined(self.through, later.through), _longest([carried, later.begun]))


class _Ends(NamedTuple):
    """The paths from a node's start to each of its ends."""

    success: _Path
    any_end: _Path
    way_made: _Path = _Path()


_NO_TIME = _Path(through=_NOTHING)


def longest_wait(
    workflow: Workflow, profile: Profile, inputs: Mapping[str, Any], cleanup_ms: int
) -> list[Wait]:
    """Return the longest chain of waits. If there is no bound, return only those that have none.

    It holds for any value of an input that is not in `inputs`.
    """
    ends = _Timer(workflow, profile, inputs, cleanup_ms).ends_of(workflow.workflow)
    chain = _longest([*ends.any_end, *ends.way_made]) or _NOTHING
    waits = [Wait(*key, times) for key, times in chain.counts.items()]
    return [wait for wait in waits if wait.ms is None] or waits


class _Timer:
    def __init__(
        self, workflow: Workflow, profile: Profile, inputs: Mapping[str, Any], cleanup_ms: int
    ) -> None:
        self._specs = workflow.inputs
        self._origins = Origins(workflow.workflow)
        self._profile = profile
        self._inputs = {n: v for n, v in with_defaults(self._specs, inputs).items() if n in inputs}
        self._cleanup_ms = cleanup_ms

    def ends_of(self, node: Node) -> _Ends:
        """Return a node's ends. It may fail at any moment, as when a guard around it trips."""
        ends = self._own_ends(node)
        return ends._replace(any_end=_either(ends.any_end, ends.success, _NO_TIME))

    def _own_ends(self, node: Node) -> _Ends:
        below = [self.ends_of(child) for child in children_of(node)]
        match node:
            case nodes.CapabilityNode():
                return self._step(node)
            case nodes.AskNode():
                ms = self._most(node, "timeout_ms", DAY_MS)
                why = "to be answered" if ms else "to be answered: it has no timeout_ms"
                return _taking(_wait(node, why, ms), is_lasting=True)
            case nodes.WaitNode():
                return _taking(_wait(node, "to pass", self._most(node, "duration_ms", DAY_MS)))
            case nodes.FailNode():
                return _Ends(_Path(), _NO_TIME)
            case nodes.SequenceNode() | nodes.CallNode():
                return reduce(_in_sequence, below or [_taking(_NOTHING)])
            case nodes.GuardNode():
                return _in_sequence(_taking(_grace_of(node)), below[0])
            case nodes.FallbackNode():
                return reduce(_in_fallback, below)
            case nodes.IfNode():
                return _any_of(below if node.otherwise else [*below, _taking(_NOTHING)])
            case nodes.ParallelAllNode() | nodes.RaceNode():
                return self._together(node, below)
            case nodes.TimeoutNode():
                limit = _wait(node, "to time out", self._most(node, "timeout_ms", DAY_MS))
                return _capped(below[0], limit.then(self._stop_of(node)))
            case nodes.RepeatNode() | nodes.ForEachNode() | nodes.RetryNode():
                return self._loop(node, below[0])
            case nodes.EnsureNode():
                return self._ensure(node, *below)
            case nodes.CheckpointNode():
                # No job waits as its `on_return` begins, and the run makes way again at its end.
                back = below[0] if below else _taking(_NOTHING)
                held_up = _longest([back.success.begun, back.way_made.begun])
                return _Ends(_Path(), _Path(begun=back.any_end.begun), _Path(_NOTHING, held_up))
            case _:
                assert_never(node)

    def _step(self, node: nodes.CapabilityNode) -> _Ends:
        capability = self._profile.capability(node.capability)
        manifest = capability.manifest_for(node.args)
        is_argument = "timeout_ms" in manifest.inputs
        own = node.timeout_ms if is_argument else self._most(node, "timeout_ms", DAY_MS)
        stop = self._stop_of(node)
        whole = _wait(node, "to end", own or manifest.execution.timeout_ms).then(stop)
        if not capability.resumable:
            return _taking(whole, is_lasting=True)
        is_cut = manifest.execution.cancellable and not capability.stops
        return _taking(whole)._replace(way_made=_Path(begun=stop if is_cut else whole))

    def _together(self, node: Node, below: list[_Ends]) -> _Ends:
        times = [each.any_end.through or _NOTHING for each in below]
        whole = max(times, key=_ms)
        if isinstance(node, nodes.RaceNode):
            whole = min(whole, min(times, key=_ms).then(self._stop_of(node)), key=_ms)
        is_lasting = any(each.any_end.begun is not None for each in below)
        way_made = _either(*(each.way_made for each in below))
        return _capped(_taking(whole, is_lasting)._replace(way_made=way_made), whole)

    def _loop(
        self, node: nodes.RepeatNode | nodes.ForEachNode | nodes.RetryNode, child: _Ends
    ) -> _Ends:
        if isinstance(node, nodes.RetryNode):
            laps = self._most(node, "attempts", None)
            delay = _wait(node, "to try again", node.delay_ms) if node.delay_ms else _NOTHING
            lap = child.any_end.then(_Path(delay))
        else:
            is_repeat = isinstance(node, nodes.RepeatNode)
            laps = self._most(node, "count", None) if is_repeat else self._items_of(node)
            if lasting_steps(node, self._profile):  # Nothing goes back over a lap that is given up.
                child = child._replace(success=_either(child.success, _Path(begun=_NOTHING)))
            lap = child.success

        def repeated(but_for: int) -> _Chain:
            if not (lap.through and lap.through.ms) or (laps is not None and laps <= but_for):
                return _NOTHING
            if laps is None:
                return _wait(node, "to do its laps: their number is not set", None)
            return lap.through.times(laps - but_for)

        earlier = _Path(repeated(1), None if laps == 1 else _joined(lap.begun, repeated(2)))
        ends = _Ends(*map(earlier.then, child))
        if isinstance(node, nodes.RetryNode) or (
            isinstance(node, nodes.RepeatNode) and not node.bind
        ):
            return _taking(_NOTHING) if laps == 0 else ends
        return _any_of([ends, _taking(_NOTHING)])

    def _ensure(self, node: nodes.EnsureNode, child: _Ends, cleanup: _Ends) -> _Ends:
        limit = _wait(node.cleanup, "to clean up", node.cleanup_timeout_ms)
        whole = _capped(cleanup, limit.then(self._stop_of(node.cleanup))).any_end.through
        entering, leaving = _Path(_NOTHING, _NOTHING), _Path(whole, whole)
        # The child may end just as the run was about to make way.
        almost = _Path(begun=child.way_made.begun if any(checkpoints_in(node)) else None)
        success, any_end = (
            entering.then(_either(path, almost)).then(leaving)
            for path in (child.success, child.any_end)
        )
        return _Ends(success, any_end, entering.then(child.way_made))

    def _stop_of(self, node: Node) -> _Chain:
        delays = longest_stop(node, self._cleanup_ms)
        return _Chain(total_ms(delays), {(it.node_id, it.waits_for, it.ms): 1 for it in delays})

    def _most(self, node: Node, field: str, otherwise: int | None) -> int | None:
        """Return the most that a field can be, or `otherwise` if only the run can tell."""
        if field not in node.bind:
            written: int | None = getattr(node, field)
            return written
        if (name := self._input_read(node, node.bind[field])) is None:
            return otherwise
        most = self._inputs.get(name, self._specs[name].maximum)
        return otherwise if most is None else int(most)

    def _items_of(self, loop: Node) -> int | None:
        items = self._inputs.get(self._input_read(loop, next(loop.reads())) or "")
        return None if items is None else len(items)

    def _input_read(self, node: Node, binding: Any) -> str | None:
        """Return the name of the workflow's input that a binding gives whole, if there is one."""
        match self._origins.sources(node, binding) if isinstance(binding, str) else []:
            case [(source, name)] if source == INPUTS:
                return name
        return None


def _wait(node: Node, waits_for: str, ms: int | None) -> _Chain:
    return _Chain(math.inf if ms is None else ms, {(node.id, waits_for, ms): 1})


def _grace_of(guard: nodes.GuardNode) -> _Chain:
    """Return how long a guard may hold its child back. Two tests could fail in turn for ever."""
    graces = [test.for_ms for test in guard.condition.tests() if test.for_ms]
    if len(graces) > 1:
        return _wait(guard, "to hold or trip: it has several tests with for_ms", None)
    return _wait(guard, "to hold or trip", graces[0]) if graces else _NOTHING


def _taking(time: _Chain, is_lasting: bool = False) -> _Ends:
    path = _Path(time, time if is_lasting else None)
    return _Ends(path, path)


def _in_sequence(first: _Ends, second: _Ends) -> _Ends:
    later = _Ends(*map(first.success.then, second))
    return _any_of([first, later])._replace(success=later.success)


def _in_fallback(first: _Ends, second: _Ends) -> _Ends:
    return _any_of([first, _Ends(*map(first.any_end.then, second))])


def _any_of(options: list[_Ends]) -> _Ends:
    return _Ends(*(_either(*paths) for paths in zip(*options, strict=True)))


def _either(*paths: _Path) -> _Path:
    return _Path(*map(_longest, zip(*paths, strict=True)))


def _capped(ends: _Ends, limit: _Chain) -> _Ends:
    return _Ends(*(_Path(*(it and min(it, limit, key=_ms) for it in path)) for path in ends))


def _joined(first: _Chain | None, second: _Chain | None) -> _Chain | None:
    return first.then(second) if first and second else None


def _longest(chains: Iterable[_Chain | None]) -> _Chain | None:
    return max(filter(None, chains), key=_ms, default=None)
