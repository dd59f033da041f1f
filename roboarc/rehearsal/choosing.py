"""Makes up inputs, outputs and errors that pass the tests on the way to a step."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

from msgspec.structs import replace

from roboarc.contracts import durations
from roboarc.contracts.bindings import INPUTS, Constant
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import NUMERIC_TYPES, Manifest, ValueSpec
from roboarc.contracts.results import ErrorInfo
from roboarc.contracts.workflow import TIMEOUT, Workflow
from roboarc.rehearsal.origins import ITEM, Origin, Origins, Source, any_item
from roboarc.workflow.values import parameters

_AMPLE_TIMEOUT = replace(TIMEOUT, default=60_000)

_Values = Mapping[Origin, Any]


class Test(NamedTuple):
    """A test of `subject` against `target`, and whether it must pass."""

    condition: Condition
    passes: bool
    subject: Source
    target: Source

    @property
    def origins(self) -> list[Origin]:
        return [side for side in (self.subject, self.target) if isinstance(side, tuple)]

    def goes_as_wanted(self, values: _Values) -> bool:
        """Return whether it does with these values. One that is not among them yet is no bar."""
        subject, target = _value_of(self.subject, values), _value_of(self.target, values)
        if subject is None or target is None:
            return True
        return replace(self.condition, value=target).passes(subject) == self.passes

    def turning_points(self, origin: Origin, values: _Values) -> list[Any]:
        """Return the values of one of its sides at which the answer changes."""
        other = _value_of(self.target if origin == self.subject else self.subject, values)
        number = durations.as_number(other)
        if self.condition.op != "within" or not isinstance(number, int | float):
            return [] if other is None else [other, number]
        margin = float(self.condition.margin_around(number))
        return [number, number - 2 * margin, number + 2 * margin]


Tests = Mapping[Origin, Sequence[Test]]


def _value_of(source: Source, values: _Values) -> Any:
    return source.value if isinstance(source, Constant) else values.get(source)


class Uses:
    """What a workflow asks of the values that can be chosen, whichever way a run goes."""

    def __init__(self) -> None:
        self.bound_to: dict[Origin, list[ValueSpec]] = defaultdict(list)
        self.lengths: dict[Origin, int] = defaultdict(int)
        """The least length of each list, for the indexes that are read."""
        self.tested: set[Origin] = set()
        """Each origin that a condition reads, and each list and object around one."""
        self._declared: dict[str, Mapping[str, ValueSpec]] = {}

    def note(self, workflow: Workflow, manifests: Mapping[str, Manifest], origins: Origins) -> None:
        for node in origins.nodes.values():
            manifest = manifests.get(node.id)
            self._declared[node.id] = manifest.outputs if manifest else node.gives()
            specs = parameters(node, manifest) if node.bind else None
            for name, spec in (specs or {}).items():
                wanted = _AMPLE_TIMEOUT if spec is TIMEOUT else spec
                for origin, use in origins.wanted(node, node.bind.get(name, {}), wanted):
                    if use not in (known := self.bound_to[any_item(origin)]):
                        known.append(use)
            for reference in node.reads():
                for origin, length in origins.lengths(node, reference):
                    self.lengths[origin] = max(self.lengths[origin], length)
            tested = (ref for each in node.conditions().values() for ref in each.references())
            for origin in (each for ref in tested for each in origins.of(node, ref)):
                self.tested.update(origin[: end + 1] for end in range(len(origin)))
        self._declared[INPUTS] = workflow.inputs

    def spec_of(self, origin: Origin) -> ValueSpec | None:
        """Return what an origin is declared as, or None if it is not, as a node's error is not."""
        spec = self._declared[origin[0]].get(origin[1])
        for word in origin[2:]:
            spec = spec and (spec.items or (spec.fields or {}).get(word))
        return spec


class Chooser:
    """Chooses values that go as their `tests` want, and fit the specs that they are bound to.

    Where no value suits all of its tests, the earlier ones count for more, and the `lesser` ones
    least. A list has an item for each of `laps`. Its items are all alike, but for those that a
    condition reads by their index.
    """

    def __init__(
        self, tests: Tests, lesser: Tests, laps: int = 1, uses: Uses | None = None
    ) -> None:
        self._tests = tests
        self._lesser = lesser
        self._uses = uses or Uses()
        self._laps = laps
        self._chosen: dict[Origin, Any] = {}

    def score(self, origin: Origin, value: Any) -> list[bool]:
        """Return whether each test of a value goes as wanted. A higher list is better."""
        leaves = dict(self._leaves(origin, value))
        values = ChainMap(leaves, self._chosen)
        return [test.goes_as_wanted(values) for leaf in leaves for test in self._tests_of(leaf)]

    def make_up(self, origin: Origin, spec: ValueSpec) -> Any:
        """Return the best value that fits `spec`."""
        if spec.items:
            length = max(self._laps, self._uses.lengths[any_item(origin)])
            return [self.make_up(self._item(origin, at), spec.items) for at in range(length)]
        if spec.fields:
            return {name: self.make_up((*origin, name), f) for name, f in spec.fields.items()}
        if origin not in self._chosen:
            self._choose(self._compared_with_each_other(origin, spec))
        return self._chosen[origin]

    def take(self, origin: Origin, given: Any) -> Any:
        """Note a value that is given. Return it with each list cut down to its best item."""
        value = self._shorten(origin, given)
        self._chosen.update(self._leaves(origin, value))
        return value

    def error(self, node_id: str, recovered: Sequence[str] | None) -> ErrorInfo:
        """Return an error for a child of a fallback, which passes the tests of `NODE.error`.

        `recovered` is the fallback's `errors`. The fallback moves on from the error returned.
        """
        origin = (node_id, "error")
        words = [
            *(recovered or ()),
            *self._turning_points((*origin, "code")),
            *self._turning_points((*origin, "reason")),
        ]

        def fitness(pair: tuple[Any, Any]) -> tuple[bool, list[bool]]:
            is_recovered = recovered is None or not set(pair).isdisjoint(recovered)
            return is_recovered, self.score(origin, {"code": pair[0], "reason": pair[1]})

        code, reason = max(product(["capability_failed", *words], ["", *words]), key=fitness)
        message = "failed so that the rehearsal reaches a later step"
        return ErrorInfo(str(code), message, {"reason": reason} if reason else {})

    # Lists and objects

    def _item(self, origin: Origin, index: int) -> Origin:
        own = (*origin, str(index))
        return own if own in self._uses.tested else (*origin, ITEM)

    def _leaves(self, origin: Origin, value: Any) -> Iterator[tuple[Origin, Any]]:
        if isinstance(value, list):
            for at, item in enumerate(value):
                yield from self._leaves(self._item(origin, at), item)
        elif isinstance(value, dict):
            for name in sorted(value):
                yield from self._leaves((*origin, name), value[name])
        else:
            yield origin, value

    def _shorten(self, origin: Origin, given: Any) -> Any:
        if isinstance(given, dict):
            return {name: self._shorten((*origin, name), field) for name, field in given.items()}
        if not (isinstance(given, list) and given):
            return given
        if length := self._uses.lengths[any_item(origin)]:
            kept = enumerate(given[: max(length, self._laps)])
            return [self._shorten(self._item(origin, at), item) for at, item in kept]
        each = (*origin, ITEM)
        rivals = given if each in self._uses.tested else given[:1]
        best = max((self._shorten(each, it) for it in rivals), key=lambda it: self.score(each, it))
        return [best] * min(self._laps, len(given))

    # Single values

    def _tests_of(self, origin: Origin) -> list[Test]:
        return [*self._tests.get(origin, ()), *self._lesser.get(origin, ())]

    def _compared_with_each_other(self, origin: Origin, spec: ValueSpec) -> dict[Origin, ValueSpec]:
        """Return an origin and all that tests tie to it, as far as they are still to be chosen."""
        group, pending = {origin: spec}, [origin]
        while pending:
            for other in (it for test in self._tests_of(pending.pop()) for it in test.origins):
                is_new = other not in group and other not in self._chosen
                if is_new and (declared := self._uses.spec_of(other)):
                    group[other] = declared
                    pending.append(other)
        return dict(sorted(group.items()))

    def _choose(self, group: dict[Origin, ValueSpec]) -> None:
        """Choose each value as if it were alone. Then mend each in turn, to suit the others."""
        self._chosen |= {origin: self._best(origin, spec) for origin, spec in group.items()}
        for origin in [*group, *group] if len(group) > 1 else ():
            self._chosen[origin] = self._best(origin, group[origin])

    def _best(self, origin: Origin, spec: ValueSpec) -> Any:
        specs = [spec, *self._uses.bound_to[any_item(origin)]]
        return max(
            (each for each in self._candidates(origin, specs) if spec.problem(each) is None),
            key=lambda each: (self.score(origin, each), not any(s.problem(each) for s in specs)),
            default=None,
        )

    def _turning_points(self, origin: Origin) -> list[Any]:
        tests = self._tests_of(origin)
        return [point for test in tests for point in test.turning_points(origin, self._chosen)]

    def _candidates(self, origin: Origin, specs: Sequence[ValueSpec]) -> list[Any]:
        notable = [
            self._chosen.get(origin),
            *(spec.default for spec in specs),
            *(member for spec in specs for member in spec.enum or ()),
            *self._turning_points(origin),
        ]
        candidates = [*notable, "rehearsal", "another", True, False, 0]
        if specs[0].type in NUMERIC_TYPES:
            notable += [limit for spec in specs for limit in (spec.minimum, spec.maximum)]
            numbers = sorted({mark for mark in notable if isinstance(mark, int | float)})
            candidates += [int(number) + step for number in numbers for step in (0, 1, -1)]
            candidates += [*numbers, *((low + high) / 2 for low, high in pairwise(numbers))]
        return [*{(type(each), each): each for each in candidates}.values()]
