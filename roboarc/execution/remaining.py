"""What is left of a run that did not succeed: the plan for it, in data and in plain words."""

from collections.abc import Iterator
from hashlib import sha256

from msgspec.structs import replace

from roboarc.contracts.api import Cleanup, Remaining, UnfinishedStep
from roboarc.contracts.bindings import sources_of
from roboarc.contracts.conditions import Demand
from roboarc.contracts.places import Lap, Place, Unfinished
from roboarc.contracts.results import INTERRUPTED, RunResult, State
from roboarc.contracts.workflow import (
    CapabilityNode,
    CheckpointNode,
    EnsureNode,
    ForEachNode,
    RepeatNode,
    RetryNode,
    local,
    own_nodes,
    scope,
    walk,
)
from roboarc.errors import CannotResubmit
from roboarc.execution.progress import Execution, Progress
from roboarc.execution.submission import Submission
from roboarc.robot.profile import Profile
from roboarc.workflow.resources import lasting_steps

LISTED_STEPS = 100
NEVER_CALLED = {"validation_error", "resource_quarantined", "store_unavailable"}
"""The codes of a step that failed before the robot heard of it."""


def remainder_id(run_id: str) -> str:
    """Return the id of the run that does what this one left. There can be only one.

    If the store has withdrawn that run, the next try takes the id of its remainder in turn.
    """
    return "run-" + sha256(f"the remainder of {run_id}".encode()).hexdigest()[:32]


def again_id(run_id: str) -> str:
    """Return the id of the first run that does this one again. By that, it can be found."""
    return remainder_id(f"all of {run_id}")


def going_on(progress: Progress) -> Submission:
    """Return the request that goes on from a run's last checkpoint. Retries there start anew."""
    if place := progress.place():
        nodes = progress.tree.nodes
        laps = {id: 1 if isinstance(nodes[id], RetryNode) else n for id, n in place.laps.items()}
        place = replace(place, laps=laps)
    return replace(progress.submission, place=place, skips=progress.skips)


class Remainder:
    """The part of an ended run that is still to do.

    A run is `in_doubt` if its store has lost commits. Any of its steps may then have been called.
    """

    def __init__(
        self, progress: Progress, result: RunResult, profile: Profile, in_doubt: bool = False
    ) -> None:
        self._in_doubt = in_doubt
        self._progress = progress
        self._result = result
        self._nodes = progress.tree.nodes
        self._submission = going_on(progress)
        self._place = self._submission.place
        path = progress.tree.path_to(self._place.node_id) if self._place else []
        self._cleanups = [node.cleanup for node in path if isinstance(node, EnsureNode)]
        self._in_cleanups = {it.id for each in self._cleanups for it in walk(each)}
        on_return = path[-1].on_return if path and isinstance(path[-1], CheckpointNode) else None
        self._on_return = {it.id for it in walk(on_return)} if on_return else set()
        asked = progress.submission
        self._earlier_word = asked.unfinished if _is_same(self._place, asked.place) else None
        self._has_crashed = result.error is not None and result.error.code == INTERRUPTED
        self._unfinished = list(self._find_unfinished(profile))
        self._skip = self._lap_to_skip() if self._unfinished and not in_doubt else None

    def submission(self, unfinished: Unfinished | None) -> Submission:
        """Return the request for the new run. Raises `CannotResubmit` if that would be a guess."""
        skips = list(self._submission.skips)
        if self._unfinished and unfinished not in self._choices():
            raise CannotResubmit("\n".join(self._words_for_unfinished(self._steps())))
        if self._skip and unfinished == "skip" and self._skip not in skips:
            skips.append(self._skip)
        return replace(
            self._submission,
            remainder_of=self._result.run_id,
            unfinished=unfinished if self._unfinished else self._earlier_word,
            skips=skips,
        )

    def plan(self, taken_up_by: str | None) -> Remaining:
        steps, cleanups = self._steps(), list(self._cleanups_around())
        text = [*self._words_for_the_place(), *(each.text for each in cleanups)]
        if self._earlier_word:
            text.append(
                f"`{self._earlier_word}` was said of steps that an earlier run left half done."
                " That stands, so they are called again unless their lap has been given up."
            )
        if taken_up_by:
            text.append(f"It has been taken up already, by {taken_up_by}.")
        elif steps:
            text += self._words_for_unfinished(steps)
        elif self._submission.remainder_of:
            text.append("This run has left nothing half done.")
        else:
            text.append("Nothing is half done.")
        return Remaining(
            run_id=self._result.run_id,
            workflow_id=self._result.workflow_id,
            checkpoint=self._place.node_id if self._place else None,
            laps=self._next_laps(self._place) if self._place else {},
            unfinished=steps,
            choices=self._choices(),
            cleanups=cleanups,
            taken_up_by=taken_up_by,
            text=text,
            skip=self._skip,
            given_up=self._submission.skips,
            earlier_word=self._earlier_word,
            unlisted=len(self._unfinished) - len(steps),
            in_doubt=self._in_doubt,
        )

    # What may be half done

    def _find_unfinished(self, profile: Profile) -> Iterator[Execution]:
        """Yield each step after the place that is not resumable, and may have been called."""
        progress = self._progress
        steps = lasting_steps(progress.workflow.workflow, profile)
        if self._in_doubt:
            yield from (Execution(node, {}, None) for node in steps)
            return
        lasting = {node.id for node in steps}
        for each in progress.since:
            code = each.end.error.code if each.end and each.end.error else None
            if each.node.id in lasting and code not in NEVER_CALLED:
                yield each
        for node in progress.open.values():
            if node.id in lasting:
                yield Execution(node, progress.laps_around(node), None)
            elif isinstance(node, EnsureNode):  # A cleanup does not wait to be written down.
                recorded = progress.open.keys() | self._ended_in(progress.laps_around(node))
                for step in lasting_steps(node.cleanup, profile):
                    if step.id not in recorded:
                        yield Execution(step, progress.laps_around(node), None)

    def _ended_in(self, laps: dict[str, int]) -> set[str]:
        return {each.node.id for each in self._progress.since if laps.items() <= each.laps.items()}

    def _choices(self) -> list[Unfinished]:
        return [] if not self._unfinished else ["redo", "skip"] if self._skip else ["redo"]

    def _lap_to_skip(self) -> Lap | None:
        """Return the lap that has the unfinished steps, or None if no lap can be given up.

        That is the lap of the place if it can be, and otherwise the outermost one that began later.
        Only the steps of cleanups around the place may be outside it.
        """
        if any(each.node.id in self._on_return for each in self._unfinished):
            return None  # It would be called again, whatever was given up.
        place = self._place
        own = self._counted(place.laps) if place and place.side == "before" else []
        laps = [self._counted(it.laps) for it in self._unfinished if not self._is_around(it)]
        shared = _common_start(laps or [own])
        depth = len(_common_start([shared, own]))
        chain = own if own and depth == len(own) else shared[: depth + 1]
        if not chain or self._is_read_afterwards(chain[-1]):
            return None
        lap = Lap(chain[-1][0], dict(chain))
        inside = [each for each in self._unfinished if _is_in(each, lap)]
        is_entered = bool(self._on_return)  # For the `on_return`, and then its cleanups run.
        if not inside or (is_entered and any(map(self._is_around, inside))):
            return None
        return lap

    def _is_around(self, step: Execution) -> bool:
        """Return whether a step is of a cleanup around the place, and in the place's laps."""
        laps = self._counted(self._place.laps) if self._place else []
        is_there = all(step.laps.get(loop, lap) == lap for loop, lap in laps)
        return is_there and step.node.id in self._in_cleanups

    def _counted(self, laps: dict[str, int]) -> list[tuple[str, int]]:
        """Return the laps of each `repeat` and `for_each` among these, outermost first."""
        return [(id, lap) for id, lap in laps.items() if not isinstance(self._nodes[id], RetryNode)]

    def _is_read_afterwards(self, lap: tuple[str, int]) -> bool:
        """Return whether this may be a `repeat`'s last lap, and a later node needs its output."""
        loop = self._nodes[lap[0]]
        if not isinstance(loop, RepeatNode):
            return False
        inside = {local(node.id) for node in own_nodes(loop.child)}

        def may_be_met(demand: Demand) -> bool:  # A lap that is given up has no values to meet it.
            return inside.isdisjoint(sources_of(demand.test.references()))

        may_end_early = loop.until and loop.until.evaluate(may_be_met)[0]
        if not ("count" in loop.bind or lap[1] >= loop.count or may_end_early):
            return False
        others = (node for node in self._nodes.values() if scope(node.id) == scope(loop.id))
        outside = (node for node in others if node is not loop and local(node.id) not in inside)
        return not inside.isdisjoint(sources_of(each for node in outside for each in node.reads()))

    # In words

    def _steps(self) -> list[UnfinishedStep]:
        steps = []
        for node, laps, end in self._unfinished[-LISTED_STEPS:]:
            assert isinstance(node, CapabilityNode)
            if end:
                how = f"failed: {end.error.message}" if end.error else f"{_ENDS[end.state]}."
            elif self._in_doubt:
                how = "may have been called in any later lap: the store has lost its latest part."
            elif node.id in self._progress.open:
                how = "was called or about to be, and its end was not seen."
            else:
                how = "is in a cleanup, and may have been called as the host died."
            text = f"{node.id!r} ({node.capability.id}){self._in_laps(laps)} {how}"
            steps.append(UnfinishedStep(node.id, laps, end.state if end else None, text))
        return steps

    def _cleanups_around(self) -> Iterator[Cleanup]:
        ends = {each.node.id: each.end.state for each in self._progress.since if each.end}
        for node in self._cleanups:
            if state := ends.get(node.id):
                how = f"has run, and {_ENDS[state]}"
            elif node.id in self._progress.open:
                how = "had begun, and its end was not seen"
            else:
                how = "is not known to have run" if self._has_crashed else "has not run"
                how += " in this run" if self._submission.remainder_of else ""
            text = f"The cleanup {node.id!r} {how}. What came before the checkpoint is not redone."
            yield Cleanup(node.id, state, text)

    def _words_for_the_place(self) -> Iterator[str]:
        if (place := self._place) is None:
            yield "It passed no checkpoint, so it would start from its beginning."
            return
        node, laps = self._nodes[place.node_id], self._next_laps(place)
        done = [_laps_up_to(lap - 1, id) for id, lap in self._counted(laps) if lap > 1]
        if self._submission.remainder_of and done:
            done[-1] += " (but for any that were given up)"
        if isinstance(node, CheckpointNode):
            yield f"Done: {', '.join([*done, f'all before the checkpoint {node.id!r}'])}."
            first = f", and first run {node.on_return.id!r}" if node.on_return else ""
            yield f"It would go on at that checkpoint{self._in_laps(laps)}{first}."
        else:
            yield f"Done: {', '.join([f'all before {node.id!r}', *done])}."
            is_over = place.side == "past" or laps[node.id] > self._laps_in(node.id)
            where = f" after {node.id!r}" if is_over else self._in_laps(laps)
            yield f"It would go on{where}."
        for lap in self._submission.skips:
            yield f"Lap {lap.laps[lap.loop]} of {lap.loop!r} has been given up."

    def _words_for_unfinished(self, steps: list[UnfinishedStep]) -> Iterator[str]:
        yield "The work may be half done, because these steps are not resumable:"
        if unlisted := len(self._unfinished) - len(steps):
            yield f"- {unlisted:,} earlier ones, and:"
        yield from (f"- {step.text}" for step in steps)
        yield "Look at the robot. Then say `--unfinished redo` to have them called again."
        if lap := self._skip:
            which = f"lap {lap.laps[lap.loop]} of {lap.loop!r}"
            words = f"Or say `--unfinished skip` to give up {which}."
            if outside := sorted(
                {repr(it.node.id) for it in self._unfinished if not _is_in(it, lap)}
            ):
                words += f" The new run has the cleanup with {', '.join(outside)} too."
            yield words
        else:
            yield "Giving up one lap would not leave them out, so `skip` is not a choice."

    def _next_laps(self, place: Place) -> dict[str, int]:
        return {loop: place.laps_done(loop) + 1 for loop in place.laps}

    def _in_laps(self, laps: dict[str, int]) -> str:
        return "".join(f" in lap {lap} of {id!r}" for id, lap in reversed(self._counted(laps)))

    def _laps_in(self, loop_id: str) -> float:
        """Return how many laps an outermost loop has at most, as far as that is known."""
        loop = self._nodes[loop_id]
        if isinstance(loop, ForEachNode) and self._place:
            return len(self._place.values_around(loop_id).get(loop.over) or ())
        return loop.count if isinstance(loop, RepeatNode) and not loop.bind else float("inf")


_ENDS = {
    State.SUCCEEDED: "succeeded",
    State.CANCELED: "was cancelled",
    State.FAILED: "failed",
    State.TIMED_OUT: "timed out",
}


def _is_in(step: Execution, lap: Lap) -> bool:
    return lap.laps.items() <= step.laps.items()


def _is_same(one: Place | None, other: Place | None) -> bool:
    """Return whether two places are the same, but for their values."""
    return (one and replace(one, values={})) == (other and replace(other, values={}))


def _laps_up_to(last: int, loop_id: str) -> str:
    return f"{'lap 1' if last == 1 else f'laps 1 to {last}'} of {loop_id!r}"


def _common_start(chains: list[list[tuple[str, int]]]) -> list[tuple[str, int]]:
    """Return the longest list with which all of these begin."""
    first, last = min(chains), max(chains)
    pairs = enumerate(zip(first, last, strict=False))
    return first[: next((index for index, (a, b) in pairs if a != b), len(first))]
