"""What must hold of every life, judged from what the robot was told and what people did.

A run's events only say which run is which, and how far it had got. No check takes the host's word
for what moved. Each check yields a sentence for each violation.
"""

from roboarc.execution.stop_all import CALL_AGAIN_S
from tests.helpers.fake_robot import NEVER
from tests.helpers.invariants import Invariants
from tests.lives.drawing import RESTARTS
from tests.lives.playing import PERSON
from tests.lives.record import NOT_YET, Setpoint
from tests.lives.robot import STOP_MS
from tests.lives.story import Story

INVARIANTS = Invariants(Story)
invariant, violations = INVARIANTS.add, INVARIANTS.violations


# The verdict


@invariant
def confirmed_means_at_rest(story):
    for look in story.record.looks:
        if look.verdict != "confirmed":
            continue
        if look.body_moves:
            yield f"at {look.at.time} the body moves"
        stops = story.stop_alls_in_force(look.at)
        for motion, is_shown, vouched in look.goals:
            part = story.life.parts.get(motion.resource)
            is_reached = part and part.has_stop and stops and motion.landed_at < stops[-1].arrived
            # A person's word stands in for rest, but a stop that needed it is only `released`.
            is_known = motion.link and vouched > (stops[0].arrived if stops else look.at)
            is_blind = part and not (part.has_stop or part.sensor)  # Then it is only `reported`.
            if is_shown or is_known or is_reached or is_blind:
                yield f"at {look.at.time}, {story.name(motion)} goes on"


@invariant
def a_stop_with_a_caveat_lifts_nothing(story):
    for release in story.record.releases if story.life.has_caveat else ():
        if release.how == "stop_capability":
            yield f"{release.by} lifted the quarantine of {release.resource}"


@invariant
def a_verdict_is_reached(story):
    if story.record.looks[-1].verdict == "requested":
        yield "it is still `requested` at the end"


# A stop-all


@invariant
def nothing_begins_to_move_under_a_stop_all(story):
    for command in story.commands:
        if stops := story.stop_alls_in_force(command.sent):
            yield f"{story.name(command)}, after {story.name(stops[-1])}"


@invariant
def a_latch_lasts_until_it_is_resumed(story):
    for look in story.record.looks:
        if not (look.stopped and look.verdict) and (stops := story.stop_alls_in_force(look.at)):
            yield f"at {look.at.time} there is no latch, after {story.name(stops[-1])}"


@invariant
def a_stop_all_tells_each_step_to_stop(story):
    for stop in story.stop_alls:
        for motion in story.moves:
            if motion.sent < stop.arrived and story.outran(motion, stop.arrived.time):
                yield f"{story.name(motion)} outran {story.name(stop)}"


@invariant
def a_stop_all_asks_detached_work_again(story):
    for motion in story.moves:
        for at in motion.given_up_at:
            goes_on = min(motion.ends_at, motion.link.cut_at.time) > at.time
            # A request that the driver has yet to answer is not made twice.
            unanswered_s = min(motion.script.cancel_s, story.life.cleanup_ms / 1000)
            is_asked = any(0 <= at.time - each.time <= unanswered_s for each in motion.asked)
            if goes_on and not is_asked and motion.vouched > at:
                yield f"{story.name(motion)} was not asked again at {at.time}"


@invariant
def a_stop_all_calls_each_stop_capability(story):
    """Check that each is called at once, or a moment later if an earlier call is under way.

    A host that exits gives up on calls that hang, and then makes none until they have ended.
    """
    longest_s = (STOP_MS + story.life.cleanup_ms) / 1000
    for stop in story.stop_alls:
        link, time = story.link_at(stop.arrived), stop.arrived.time
        calls = [it for it in story.stop_calls if it.link is link and it.run_id == "stop-all"]
        earlier = [it for it in calls if it.sent < stop.arrived]
        one_hangs = any(it.sent.time + longest_s >= time and it.ends_at >= time for it in earlier)
        if one_hangs and any(link.opened < it.arrived < link.cut_at for it in story.exits):
            continue
        for name in (name for name, part in story.life.parts.items() if part.has_stop):
            due = time + (CALL_AGAIN_S if any(it.resource == name for it in earlier) else 0)
            later = (it for it in calls if it.resource == name and it.sent > stop.arrived)
            if link.cut_at.time > due and not any(it.sent.time <= due for it in later):
                yield f"{story.name(stop)} did not call stop.{name}"


@invariant
def a_resume_restarts_no_run(story):
    for stop in story.stop_alls:
        for run_id in stop.states:
            for command in story.commands_of(run_id, stop.arrived, story.continued(run_id, stop)):
                yield f"{story.name(command)}, in a run from before {story.name(stop)}"


@invariant
def no_stop_cancels_what_waits_in_the_queue(story):
    for run in story.runs.values():
        waits = run.events[0].data["state"] == "queued"
        for event in run.events:
            waits &= event.type != "run.admitted"
            if waits and event.type == "run.cancel_requested":
                by = event.data["requested_by"]
                if by == PERSON and story.deeds("cancel", run_id=run.id):
                    continue
                if by not in ("rule:loud", "host shutdown", "SIGTERM"):
                    yield f"{story.name(run)} was cancelled by {by}"


# Late requests


@invariant
def a_late_request_lifts_nothing(story):
    for deed in story.deeds("resume", "continue"):
        if overtaken_by := story.overtakers(deed):
            yield f"{story.name(deed)} was taken after {story.name(overtaken_by[0])}"


@invariant
def a_timely_resume_is_taken(story):
    """Check that resumes work, since a host that refused them all would pass every other check."""
    for deed in story.record.deeds:
        is_timely = deed.kind == "resume" and deed.pressed.time == deed.arrived.time
        if is_timely and not deed.accepted and not story.reads("door_open", deed.arrived):
            yield f"{story.name(deed)} was refused"


# A pause, and a stop workflow


@invariant
def nothing_moves_in_a_paused_run(story):
    for pause in story.deeds("pause"):
        run, until = story.runs[pause.run_id], story.continued(pause.run_id, pause)
        for command in story.commands_of(run.id, pause.arrived, until):
            if isinstance(command, Setpoint) and run.had_begun(command.node_id, pause):
                if command.sent.time == pause.arrived.time:
                    continue  # The tick of that very instant.
                if run.capability_of(command.node_id) == "behavior.play":
                    continue  # It cannot be paused.
            yield f"{story.name(command)}, after {story.name(pause)}"
        for motion in story.moves:
            can_be_paused = motion.run_id == run.id and motion.resource == "base"
            is_under_way = can_be_paused and motion.sent < pause.arrived
            if is_under_way and story.outran(motion, pause.arrived.time):
                yield f"{story.name(motion)} outran {story.name(pause)}"


@invariant
def nothing_that_waited_behind_a_paused_run_moves(story):
    for pause in story.deeds("pause"):
        held = story.held_by(pause.run_id, pause)
        for run_id, state in pause.states.items() if held else ():
            run = story.runs[run_id]
            if run_id == pause.run_id:
                continue
            until = min(story.continued(pause.run_id, pause), story.continued(run_id, pause))
            for command in story.commands_of(run_id, pause.arrived, until):
                if state == "queued":
                    waited = held & run.holds
                else:
                    waited = command.resource in held and run.had_begun(command.node_id, pause)
                if waited:
                    yield f"{story.name(command)}, which waited behind {story.name(pause)}"


@invariant
def a_stop_workflow_keeps_its_part_at_rest(story):
    for stop, call in story.stop_workflows():
        for run_id in stop.states:
            had_it = call.resource in story.held_by(run_id, stop)
            for command in story.commands_of(run_id, call.sent, story.continued(run_id, stop)):
                braking = isinstance(command, Setpoint) and command.sent.time == call.sent.time
                if (had_it and not braking) or command.resource == call.resource:
                    yield f"{story.name(command)}, after {story.name(stop)}"


@invariant
def rules_and_behaviors_move_nothing_in_a_standstill(story):
    for cause, since, until in story.standstills():
        for command in story.commands:
            if not since < command.sent < until:
                continue
            run = story.runs.get(command.run_id)
            if run is None or (
                run.rule and since < run.created and command.sent < story.continued(run.id, cause)
            ):
                yield f"{story.name(command)}, after {story.name(cause)}"


# Rules and guards


@invariant
def a_cancelled_rule_waits_for_its_condition_to_clear(story):
    for deed in (*story.deeds("cancel"), *story.stop_alls):
        for run_id in [deed.run_id] if deed.kind == "cancel" else deed.states:
            run = story.runs[run_id]
            is_cancelled = deed.kind == "cancel" or deed.states[run_id] == "running"
            if run.rule == "called" and is_cancelled:
                # A crash in that very instant loses it, but then a person has to resume.
                lost = [
                    it.arrived
                    for it in story.deeds("crash")
                    if it.arrived.time == deed.arrived.time
                ]
                until = min([story.next_reading("called", False, deed.arrived), *lost])
                for other in story.runs.values():
                    if other.rule == run.rule and deed.arrived < other.created < until:
                        yield f"{story.name(other)} began again after {story.name(deed)}"


@invariant
def an_inhibit_rule_cancels_within_a_tick(story):
    for at, sense, value in story.record.readings:
        if sense == "loud" and value:
            quiet_again = story.next_reading("loud", False, at)
            for motion in story.moves:
                run = story.runs[motion.run_id]
                # A run from an earlier host's queue is as good as new when it is continued.
                began = motion.sent if run.created < motion.link.opened else run.created
                due = max(at.time, began.time) + 1 / story.life.engine.hz
                if run.workflow_id != "chore" or run.is_cleanup(motion.node_id):
                    continue
                if max(due, motion.sent.time) < quiet_again.time and story.outran(motion, due):
                    yield f"{story.name(motion)} outran the noise at {at.time}"


@invariant
def nothing_that_began_inside_a_tripped_guard_moves(story):
    for approach in story.deeds("approach"):
        for run_id in approach.states:
            run = story.runs[run_id]
            for inside in run.open_guards(approach):
                for command in story.commands_of(run_id, approach.arrived, NOT_YET):
                    at_once = command.sent.time == approach.arrived.time
                    if command.node_id in inside and not (
                        at_once and isinstance(command, Setpoint)
                    ):
                        yield f"{story.name(command)}, after {story.name(approach)}"
                for motion in story.moves:
                    is_inside = motion.run_id == run_id and motion.node_id in inside
                    if is_inside and story.outran(motion, approach.arrived.time):
                        yield f"{story.name(motion)} outran {story.name(approach)}"
                yield from _swaying_on(story, run, inside, approach)


def _swaying_on(story, run, inside, approach):
    """Yield a violation for each setpoint of a goal that was declared inside a tripped guard.

    Setpoints count only until something else has replaced or ended that goal.
    """
    declared = list(story.declarations())
    ours = [at for at, it, node in declared if it is run and node in inside and run.did(node)]
    if not ours or story.life.engine.alive:  # That moves the antennas too.
        return
    replaced = [at for at, it, node in declared if it is not run or node not in inside]
    # After a stop-all or a restart, the engine may bring the antennas back to neutral.
    ended = [each.arrived.time for each in (*story.stop_alls, *story.deeds(*RESTARTS))]
    until = min((at for at in (*replaced, *ended) if at >= max(ours)), default=NEVER)
    since = max(approach.arrived.time, max(ours) + 1 / (story.life.engine.hz or 50))
    for setpoint in story.record.setpoints:
        if setpoint.resource == "antennas" and since < setpoint.sent.time < until:
            yield f"{story.name(setpoint)}, after {story.name(approach)}"
