"""What must hold of every day, judged from the robot's own record of its calls.

Each check yields a sentence for each violation.
"""

from itertools import combinations, pairwise

from roboarc.contracts.base import encode
from roboarc.execution.idle import STARTED_BY
from roboarc.execution.progress import Progress
from roboarc.view.plans import plan_in_words
from tests.helpers.invariants import Invariants
from tests.helpers.workflows import fold, recorded
from tests.lives.drawing import RESTARTS
from tests.lives.record import NOT_YET
from tests.missions.story import Story

INVARIANTS = Invariants(Story)
invariant, violations = INVARIANTS.add, INVARIANTS.violations
STOPS = ("stop", "door", *RESTARTS)


# The work is done once


@invariant
def a_lasting_step_is_called_again_only_on_a_persons_word(story):
    for earlier, later in story.repeats():
        if later.capability != "pour" or (story.is_on_return(later) and earlier.how == "done"):
            continue
        take_ups = story.between(earlier, later)
        if not any(it.decision == "redo" or _is_due_again(story, later, it) for it in take_ups):
            yield f"{later}, after {earlier}"


def _is_due_again(story, call, take_up):
    """Return whether this is a cleanup around work that is done in spite of a `skip`."""
    if take_up.decision != "skip" or not (ensure := story.ensure_of(call)):
        return False
    place = story.tree.nodes.get(take_up.plan.checkpoint)
    return bool(place) and not story.is_given_up(call) and story.is_in(place.id, ensure)


@invariant
def nothing_before_a_checkpoint_is_done_again(story):
    for earlier, later in story.repeats():
        if story.is_on_return(later) or story.ensure_of(later):
            continue
        until = later.seq if later.run_id == earlier.run_id else None
        for event in story.events[earlier.run_id][earlier.seq : until]:
            is_passed = (event.type, event.data.get("node_type")) == ("node.started", "checkpoint")
            if is_passed and not (story.is_lost(event) or _is_a_return(story, earlier, event)):
                yield f"{later}, though {event.node_id} was passed after {earlier}"


def _is_a_return(story, call, event):
    made_way = story.of_type(call.run_id, "run.made_way")
    return any(call.seq < each.seq < event.seq for each in made_way)


@invariant
def the_calls_are_those_of_the_mission_uninterrupted(story):
    if not (story.record.result and story.is_comparable):
        return
    ended = {(each.key, each.to, each.how) for each in story.calls}
    for call in story.reference.goals:
        if (call.key, call.to, call.how) not in ended and call.how == "done":
            yield f"{call} is missing"
    expected = {(each.key, each.to) for each in story.reference.goals}
    for call in story.calls if not story.skips else ():
        if (call.key, call.to) not in expected and not story.is_on_return(call):
            yield f"{call} has no place in the mission"


@invariant
def the_result_is_that_of_the_mission_uninterrupted(story):
    if (result := story.record.result) is None:
        yield "the mission never got to its end"
    elif story.is_comparable:
        expected = story.reference.result
        if (result.state, result.output) != (expected.state, expected.output):
            yield f"{result.state} {result.output}, and not {expected.state} {expected.output}"


@invariant
def a_lap_is_given_up_only_on_a_persons_word(story):
    known = []
    for take_up in story.record.take_ups:
        for lap in story.start(take_up.deed.run_id).get("skips", ()):
            words = f"give up lap {lap['laps'][lap['loop']]} of {lap['loop']!r}"
            if lap not in known and not (
                take_up.decision == "skip" and words in take_up.plan.text[-1]
            ):
                yield f"nobody gave up {lap}"
            known.append(lap)


@invariant
def on_return_runs_once_for_each_return(story):
    for run_id in story.record.chain:
        returns = [0] * bool(story.start(run_id).get("place"))
        returns += [each.seq for each in story.of_type(run_id, "run.made_way")]
        calls = [it for it in story.calls_of(run_id) if story.is_on_return(it)]
        seen = set()
        for call in (each for each in calls if each.capability == "pour"):
            key = call.node_id, max((seq for seq in returns if seq < call.seq), default=None)
            if key in seen or key[1] is None:
                yield f"{call}, with no return"
            seen.add(key)


@invariant
def its_events_give_each_runs_outputs(story):
    for run_id in story.record.chain:
        first, *others, last = story.events[run_id]
        if last.type == "run.finished":
            progress = Progress(encode(first))
            progress.read([("event", encode(each)) for each in others])
            possible = [progress.output()]
            turn = story.of_type(run_id, "run.started", "run.made_way", "run.admitted")[-1]
            if turn.type == "run.made_way":  # In a later host it has only its checkpoint's values.
                values, outputs = progress.place().values_around(""), progress.workflow.outputs
                possible.append({name: values.output(each) for name, each in outputs.items()})
            if last.data.get("output", {}) not in possible:
                yield f"{story.name(run_id)}: {progress.output()}, and not {last.data['output']}"


# What screens say of it


@invariant
def a_record_names_the_item_of_each_lap(story):
    for run_id in story.record.chain:
        view = recorded(story.events[run_id])
        record, starts = view.record(), story.of_type(run_id, "node.started")
        steps = [it for it in starts if it.data["node_type"] in ("capability", "ask", "wait")]
        for start, step in zip(steps[: len(record.steps)], record.steps, strict=True):
            laps = start.data.get("laps", {})
            for loop in (it for it in story.around(start.node_id, "for_each") if it.id in laps):
                lap = laps[loop.id]
                if f"{loop.item.replace('_', ' ')} {'abc'[lap - 1]} ({lap} of" not in step.lap:
                    yield f"{story.name(run_id)}: {start.node_id} in {laps} is for {step.lap!r}"
        for table in (
            each for each in record.outputs if each.name and not each.name.endswith("any")
        ):
            if any(name not in row for name, row in zip("abc", table.rows, strict=False)):
                yield f"{story.name(run_id)}: {table}"


@invariant
def a_run_that_did_not_succeed_says_why_and_its_plan_has_each_choice(story):
    for old, take_up in zip(story.record.chain, story.record.take_ups, strict=False):
        view = recorded(story.events[old])
        # A crash may have lost the end, or one of a success.
        if view.status.state in ("failed", "canceled") and not view.record().card.sentence:
            yield f"{story.name(old)} does not say why it ended"
        offered = [each.unfinished for each in plan_in_words(take_up.plan, view, {}).choices]
        if offered != (take_up.plan.choices or [None]):
            yield f"{story.name(old)} is offered {offered}"


@invariant
def time_in_the_queue_or_paused_is_not_counted(story):
    for run_id, events in story.events.items():
        changes = [each for each in events if each.type.startswith("run.")]
        ran, is_queued = 0, False
        for change, following in pairwise(changes):
            is_queued |= change.data["state"] == "queued" or change.type == "run.made_way"
            is_queued &= change.type != "run.admitted"
            if (following.data.get("error") or {}).get("code") == "interrupted":
                following = events[-2]
            if not is_queued and change.data["state"] != "paused":
                ran += story.time_of(following) - story.time_of(change)
        if events[-1].type == "run.finished" and abs(fold(events).status.elapsed(0) - ran) > 1e-3:
            yield f"{story.name(run_id)} ran for {ran} s, not {fold(events).status.elapsed(0)}"


# Making way


@invariant
def a_run_moves_only_once_the_last_is_at_rest(story):
    moves = [each for each in story.record.goals if each.capability != "look"]
    for earlier, later in combinations(moves, 2):
        if earlier.ends_at > later.sent.time and _share(story, earlier.run_id, later.run_id):
            ends = story.of_type(earlier.run_id, "run.finished")  # It then keeps no other part.
            has_ended = any(story.time_of(each) <= later.sent.time for each in ends)
            if earlier.capability == later.capability or not has_ended:
                yield f"{later} began during {earlier}"


def _share(story, one, other):
    holds = (story.start(each).get("holds", ()) for each in (one, other))
    return one != other and not set(next(holds)).isdisjoint(next(holds))


@invariant
def two_missions_never_hold_one_resource(story):
    """Check that a run moves between two steps of another only if that one has made way for it."""
    for run_id in story.events:
        for before, after in pairwise(story.calls_of(run_id)):
            made_way = story.of_type(run_id, "run.made_way")
            if not any(before.seq < each.seq <= after.seq for each in made_way):
                for call in story.record.goals:
                    if before.sent < call.sent < after.sent and _share(story, run_id, call.run_id):
                        yield f"{call} came between {before} and {after}"


@invariant
def a_run_makes_way_only_for_a_more_urgent_one(story):
    for run_id in story.events:
        for event in story.of_type(run_id, "run.made_way"):
            urgent = event.data["requested_by"]
            if (
                urgent in story.events
                and story.start(urgent)["priority"] <= story.start(run_id)["priority"]
            ):
                yield f"{story.name(run_id)} made way for {story.name(urgent)}"


@invariant
def no_checkpoint_is_passed_while_a_more_urgent_run_waits(story):
    for job in story.deeds("job"):
        events, start = story.events[job.run_id], story.start(job.run_id)
        if start["state"] != "queued" or start["workflow_id"] == "fussy" or start["priority"] <= 0:
            continue
        until = story.time_of(events[1]) if events[1:] else job.arrived.time
        for run_id in (each for each in story.record.chain if _share(story, each, job.run_id)):
            for end in story.of_type(run_id, "node.finished"):
                if (end.data["node_type"], end.data["state"]) == ("checkpoint", "succeeded"):
                    has_on_return = story.tree.nodes[end.node_id].on_return  # That may be at work.
                    if job.arrived.time < story.time_of(end) < until and not has_on_return:
                        yield f"{story.name(job.run_id)} waited past {end.node_id}"


@invariant
def no_cleanup_runs_for_making_way(story):
    for cleanup, later in combinations(story.calls, 2):
        if cleanup.run_id == later.run_id and (ensure := story.ensure_of(cleanup)):
            is_same_lap = cleanup.laps.items() <= later.laps.items()
            goes_on = is_same_lap and story.is_in(later.node_id, ensure.child)
            if goes_on and not story.around(ensure.id, "retry"):
                yield f"{cleanup} ran before {later}"


@invariant
def only_its_own_work_trips_a_guard_or_a_timeout(story):
    """Check that guards sleep and clocks stand still while a run is away."""
    for run_id in story.record.chain:
        is_away = False
        for event in story.events[run_id]:
            is_away = {"run.made_way": True, "run.admitted": False}.get(event.type, is_away)
            code = (event.data.get("error") or {}).get("code")
            if code == "node_timeout" or (is_away and code == "guard_tripped"):
                yield f"{event.node_id} of {story.name(run_id)} ended with {code}"


@invariant
def nothing_moves_under_a_guard_that_does_not_hold(story):
    for call in story.calls:
        if story.around(call.node_id, "guard") and _battery(story, call.sent)[-1] < 25:
            yield f"{call}, on a low battery"


def _battery(story, moment):
    readings = story.record.readings
    return [100, *(value for at, name, value in readings if name == "battery" and at < moment)]


# The queue


@invariant
def a_run_is_admitted_only_while_its_start_when_holds(story):
    for run_id, events in story.events.items():
        admissions = [each for each in events if each.type in ("run.started", "run.admitted")]
        for event in admissions if story.start(run_id)["workflow"].get("start_when") else ():
            time = story.time_of(event)
            before, after = _battery(story, (time, -1)), _battery(story, (time, NOT_YET.time))
            if event.data["state"] == "running" and max(after[len(before) - 1 :]) < 25:
                yield f"{story.name(run_id)} was admitted at {time}, on a low battery"


@invariant
def a_run_that_may_not_queue_never_does(story):
    for deed in story.deeds("job at once"):
        if story.start(deed.run_id)["state"] != "running":
            yield f"{story.name(deed.run_id)} waits"


@invariant
def nothing_that_waits_is_dropped(story):
    """Check that each run ends, and that only a person's cancel ends one that waits its turn."""
    for run_id, events in story.events.items():
        turn = story.of_type(run_id, "run.started", "run.made_way", "run.admitted")[-1]
        waits = turn.data["state"] in ("queued", "paused") and not story.is_lost(turn)
        cancels = story.deeds("cancel", "cancel all")
        if not waits or any(it.run_id in (None, run_id) and run_id in it.states for it in cancels):
            continue
        is_called_off = events[-1].data.get("canceled_by") == "--idle" and cancels
        if not (is_called_off or _owes_a_stop(story, run_id)):
            yield f"{story.name(run_id)} waited, and is {events[-1].data.get('state')}"


def _owes_a_stop(story, run_id):
    made_way = story.of_type(run_id, "run.made_way") if run_id in story.record.chain else ()
    ensures = story.around(made_way[-1].data["checkpoint"], "ensure") if made_way else ()
    return any(b'"shut"' in encode(each.cleanup) for each in ensures)


@invariant
def what_was_paused_or_stopped_stays_so(story):
    for deed in story.deeds("pause", "pause all", *STOPS):
        words = (each.arrived for each in story.deeds("continue all"))
        until = next((each for each in words if each > deed.arrived), NOT_YET)
        for call in story.record.goals:
            if deed.arrived < call.sent < until and call.run_id in deed.states:
                is_cleanup = call.run_id in story.record.chain and story.ensure_of(call)
                is_leaving = is_cleanup or call.sent.time == deed.arrived.time  # It takes a moment.
                if deed.run_id in (None, call.run_id) and not (deed.kind == "exit" and is_leaving):
                    yield f"{call}, after the {deed.kind} at {deed.arrived.time}"


@invariant
def a_cancelled_run_only_cleans_up(story):
    for deed in story.deeds("cancel", "cancel all"):
        crashes = (it.arrived for it in story.deeds("crash") if it.arrived > deed.arrived)
        lost = next((each for each in crashes if each.time == deed.arrived.time), NOT_YET)
        for call in story.record.goals:
            if deed.arrived < call.sent < lost and call.run_id in deed.states:
                is_cleanup = call.run_id in story.record.chain and story.ensure_of(call)
                was_paused = deed.states[call.run_id] in ("pausing", "paused")
                if deed.run_id in (None, call.run_id) and (was_paused or not is_cleanup):
                    yield f"{call}, after the {deed.kind} at {deed.arrived.time}"


@invariant
def the_idle_workflow_starts_only_as_the_work_runs_out(story):
    ends = {
        it: events[-1] for it, events in story.events.items() if events[-1].type == "run.finished"
    }
    for run_id, created in story.record.created.items():
        if story.start(run_id)["started_by"] != STARTED_BY:
            continue
        just_ended = (
            end.data
            for other, end in ends.items()
            if story.time_of(end) == created.time and story.start(other)["started_by"] != STARTED_BY
        )
        if all(each.get("canceled_by") for each in just_ended):
            yield f"{story.name(run_id)} follows no run that ended by itself"
