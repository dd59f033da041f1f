"""What must hold of every schedule, judged against the fake robot's own record."""

import json
from collections import Counter
from itertools import combinations, pairwise

from roboarc import State
from roboarc.contracts.base import encode
from roboarc.contracts.events import parse_time
from roboarc.contracts.payloads import payload_of
from roboarc.contracts.workflow import EnsureNode, capability_nodes, children_of, walk
from roboarc.rehearsal.report import longest_stop, total_ms
from tests.helpers.fake_robot import NEVER

SLACK_S = 1e-5  # Stamps are rounded to the microsecond.


def check(record):
    """Assert every invariant of a schedule that has been played."""
    for run, events in record.runs:
        story = Story(record, run, events)
        story.seq_has_no_gaps()
        story.each_execution_ends_once_and_inside_its_parent()
        story.a_confirmed_end_leaves_nothing_moving()
        story.an_unconfirmed_end_becomes_the_runs_error()
        story.a_stop_that_did_not_succeed_is_unconfirmed()
        story.a_failed_cleanup_is_in_the_result()
        story.no_cancel_hides_a_branch_that_failed()
        story.only_cleanups_start_after_a_cancel()
        story.nothing_moves_while_it_is_queued_or_paused()
        story.only_stops_start_in_a_pause()
        story.a_mission_has_its_resources_to_itself()
        story.only_stops_start_while_it_is_away()
        story.only_stops_go_on_under_a_guard_or_an_interlock_that_does_not_hold()
        story.an_if_takes_only_the_branch_that_its_senses_are_known_to_choose()
        story.the_stop_is_within_the_bound()
        story.each_cleanup_runs_once()
        story.work_that_outlives_its_node_was_asked_to_stop()
        story.each_start_names_the_lap_of_every_loop_around_it()
        story.each_execution_has_a_key_of_its_own()
        story.an_if_runs_only_the_branch_that_it_recorded()
        story.each_payload_fits_its_type()
        story.a_loop_collects_from_the_laps_that_succeeded()
        story.outputs_are_what_was_last_given()
        story.only_a_listed_error_is_recovered_from()
        story.an_ask_succeeds_on_the_one_answer_that_its_prompt_accepted()
    one_owner_per_resource(record.robot.motions)
    assert not record.left_open
    assert not record.unguarded, f"{record.unguarded[0]} may be moving, neither held nor barred"
    assert not record.unwritten, f"{record.unwritten[0]} may be moving, and the store does not know"


def census(record):
    """Return the ways in which runs met in a schedule."""
    events = [event for _, events in record.runs for event in events]
    found = {each.type for each in events} & {"run.admitted", "run.made_way"}
    if any(each.type == "log" and "Waiting for" in each.data["message"] for each in events):
        found.add("steps compete")
    return found


def one_owner_per_resource(motions):
    moves = [motion for motion in motions if motion.resource and not motion.is_stop]
    for earlier, later in combinations(moves, 2):
        if earlier.resource == later.resource:
            assert earlier.ends_at <= later.began_at, f"{later.node_id} began on a moving part"


def is_unconfirmed(event):
    error = event.data["error"]
    return error is not None and error["details"].get("stop_confirmed") is False


def is_stop(step):
    return step.capability.id.startswith("stop.")


def code_of(event):
    return (event.data["error"] or {}).get("code")


class Story:
    """One run's events beside the robot's motions. A method named as a sentence asserts it."""

    def __init__(self, record, run, events):
        self.record, self.run, self.events = record, run, events
        self.motions = [each for each in record.robot.motions if each.run_id == run.run_id]
        self.nodes = list(walk(run.workflow.workflow))
        self.below = {node.id: {each.id for each in walk(node)} for node in self.nodes}
        self.ensures = [node for node in self.nodes if isinstance(node, EnsureNode)]
        self.ends = self.of_type("node.finished")
        self.cancel = next(iter(self.of_type("run.cancel_requested")), None)
        self.made_way = self.of_type("run.made_way")
        self.halted_at_seq = record.halted_at_seq.get(run.run_id, NEVER)
        self.guards = [node for node in self.nodes if node.type == "guard"]
        ensures = {node.id for node in self.ensures}
        cutting = {node.id for node in self.guards if ensures & self.below[node.id]}
        trips = [log.seq for log in self.of_type("log") if log.node_id in cutting]
        steps = (each for node in self.ensures for each in capability_nodes(node.cleanup))
        has_stops = any(map(is_stop, steps))
        pauses = [event.seq for event in self.of_type("run.pausing") if has_stops]
        # From then on cleanups may be cut, and their stops may run out of turn.
        self.cut_at_seq = min([self.halted_at_seq, *trips, *pauses])
        # From then on laps are gone back into, which `tests/missions` judges.
        self.counts_until_seq = min([self.cut_at_seq, *(event.seq for event in self.made_way)])

    def of_type(self, *types):
        return [event for event in self.events if event.type in types]

    def time_of(self, event):
        return parse_time(event.occurred_at) - self.record.epoch

    def end_of(self, motion):
        return next(
            end
            for end in self.ends
            if end.node_id == motion.node_id and end.seq > motion.began_at_seq
        )

    def an_ask_succeeds_on_the_one_answer_that_its_prompt_accepted(self):
        accepted, prompts = Counter(prompt.id for prompt in self.record.answered), {}
        for event in self.of_type("node.started", "node.finished"):
            if event.data["node_type"] != "ask":
                continue
            if event.type == "node.started":
                prompts[event.node_id] = event.data["prompt_id"]
            else:
                succeeded = event.data["state"] == "succeeded"
                assert accepted[prompts[event.node_id]] == succeeded
                assert event.data["output"].get("answer") == ("yes" if succeeded else None)

    def seq_has_no_gaps(self):
        assert [event.seq for event in self.events] == list(range(1, len(self.events) + 1))
        assert self.of_type("run.started", "run.finished") == [self.events[0], self.events[-1]]
        assert self.run.state.terminal
        assert "broken off" not in str(self.events[-1].data["error"])
        assert self.run.state == self.events[-1].data["state"]

    def each_execution_ends_once_and_inside_its_parent(self):
        running = set()
        for event in self.events:
            if event.type == "node.started":
                assert event.node_id not in running
                running.add(event.node_id)
            elif event.type == "node.finished":
                assert State(event.data["state"]).terminal
                running.remove(event.node_id)
                assert not running & self.below[event.node_id] or event.seq > self.cut_at_seq
            elif event.node_id is not None:
                assert event.node_id in running
        assert not running

    def a_confirmed_end_leaves_nothing_moving(self):
        began = {None: 0}
        for event in self.of_type("node.started", "node.finished", "run.finished"):
            if event.type == "node.started":
                began[event.node_id] = event.seq
            elif not is_unconfirmed(event):
                for motion in self.motions:
                    inside = event.node_id is None or motion.node_id in self.below[event.node_id]
                    out_of_turn = motion.is_stop and motion.began_at_seq > self.cut_at_seq
                    if out_of_turn and event.node_id not in (None, motion.node_id):
                        continue  # It belongs to the ensure, not to the branch it is written in.
                    if inside and began[event.node_id] <= motion.began_at_seq < event.seq:
                        assert motion.ends_at <= self.time_of(event) + SLACK_S, (
                            f"{event.node_id} is {event.data['state']}; {motion.node_id} moves"
                        )

    def an_unconfirmed_end_becomes_the_runs_error(self):
        errors = [end.data["error"] for end in self.ends if is_unconfirmed(end)]
        if errors:
            assert self.run.state == "failed"
            assert self.events[-1].data["error"] in errors

    def a_stop_that_did_not_succeed_is_unconfirmed(self):
        for motion in self.motions:
            if motion.is_stop and motion.script.ends_as not in ("success", "bad_output"):
                assert is_unconfirmed(self.end_of(motion)), f"{motion.node_id} saw no rest"

    def a_failed_cleanup_is_in_the_result(self):
        for end in self.ends:
            if code_of(end) == "cleanup_failed" and not self.was_recovered_from(end):
                last = self.events[-1]
                assert code_of(last) == "cleanup_failed" or is_unconfirmed(last), (
                    f"the failed cleanup of {end.node_id} is hidden"
                )

    def was_recovered_from(self, end):
        """Return whether a retry or a fallback around a node started another child after `end`."""
        for node in self.nodes:
            if node.type in ("retry", "fallback") and end.node_id in self.below[node.id]:
                children = {child.id for child in children_of(node)}
                for event in self.events[end.seq :]:
                    if event.node_id == node.id and event.type == "node.finished":
                        break
                    if event.node_id in children and event.type == "node.started":
                        return True
        return False

    def no_cancel_hides_a_branch_that_failed(self):
        parallel = {node.id: node for node in self.nodes if node.type in ("parallel_all", "race")}
        stops, states = (each for each in self.motions if each.is_stop), {}
        # These belong to their ensure, not to the branch that they are written in.
        out_of_turn = [self.end_of(each) for each in stops if each.began_at_seq > self.cut_at_seq]
        for end in self.ends:
            if end not in out_of_turn:
                states[end.node_id] = end.data["state"]
            if end.node_id in parallel:
                branches = [states.pop(child.id, None) for child in parallel[end.node_id].children]
                assert end.data["state"] != "canceled" or "failed" not in branches, (
                    f"{end.node_id} is canceled, though a branch failed"
                )

    def only_cleanups_start_after_a_cancel(self):
        cleanups = set().union(*(self.below[node.cleanup.id] for node in self.ensures))
        for motion in self.motions:
            if self.cancel and motion.began_at_seq >= self.cancel.seq:
                assert motion.node_id in cleanups, f"{motion.node_id} started after the cancel"
            if motion.began_at_seq > self.halted_at_seq:
                assert motion.is_stop, f"{motion.node_id} started after a stop-all"
        for event in self.of_type("node.started"):
            if self.cancel and event.seq > self.cancel.seq:
                assert event.node_id in cleanups, f"{event.node_id} started after the cancel"

    def spans_in(self, *states):
        """Return the first and last event of each stay of the run in one of these states."""
        changes = [event for event in self.events if event.type.startswith("run.")]
        return [(first, last) for first, last in pairwise(changes) if first.data["state"] in states]

    def nothing_moves_while_it_is_queued_or_paused(self):
        for first, last in self.spans_in("queued", "paused"):
            for motion in self.motions:
                if motion.began_at_seq < last.seq:
                    assert motion.began_at_seq < first.seq, f"{motion.node_id} began in a pause"
                    is_over = motion.overtaken or motion.ends_at <= self.time_of(first) + SLACK_S
                    assert is_over, f"the run is paused, and {motion.node_id} moves"

    def only_stops_start_in_a_pause(self):
        for first, last in self.spans_in("pausing"):
            for motion in self.motions:
                if first.seq <= motion.began_at_seq < last.seq:
                    assert motion.is_stop, f"{motion.node_id} began while pausing"

    def a_mission_has_its_resources_to_itself(self):
        turns = self.of_type("run.started", "run.admitted", "run.made_way", "run.finished")
        for first, last in pairwise(turns):
            has_them = first.data["state"] in ("running", "canceling")
            for resource in self.events[0].data.get("holds", ()) if has_them else ():
                for motion in self.record.robot.on(resource):
                    if motion.run_id != self.run.run_id and not motion.is_stop:
                        before = motion.ends_at <= self.time_of(first) + SLACK_S
                        after = motion.began_at >= self.time_of(last) - SLACK_S
                        assert before or after, f"{motion.node_id} moved a mission's {resource}"

    def only_stops_start_while_it_is_away(self):
        for left in self.made_way:
            turns = (each.seq for each in self.of_type("run.admitted") if each.seq > left.seq)
            back_at_seq = next(turns, NEVER)
            for motion in self.motions:
                if left.seq <= motion.began_at_seq < back_at_seq:
                    assert motion.is_stop, f"{motion.node_id} began out of turn"
                    assert self.cancel, f"{motion.node_id} ran for making way"

    def only_stops_go_on_under_a_guard_or_an_interlock_that_does_not_hold(self):
        sensors = self.record.schedule.sensors
        for number, motion in enumerate(self.record.robot.motions):
            if motion.run_id != self.run.run_id or motion.is_stop:
                continue
            over_it = [g.condition for g in self.guards if motion.node_id in self.below[g.id]]
            for condition in (*over_it, *(each.require for each in sensors.interlocks)):
                broke_at = sensors.breach(condition, self.record.readings, number, motion.began_at)
                assert broke_at is not None, f"{motion.node_id} was called, though not {condition}"
                due = max(broke_at, motion.began_at + motion.script.start_s) + SLACK_S
                if motion.ends_at > due and not motion.script.start_raises:
                    asked = [at for call, at in motion.calls if call == "request_cancel"]
                    assert min(asked, default=NEVER) <= due, f"{motion.node_id} outran {condition}"

    def an_if_takes_only_the_branch_that_its_senses_are_known_to_choose(self):
        sensors, readings = self.record.schedule.sensors, self.record.readings
        for node in self.nodes:
            if node.type != "if" or not next(node.condition.tests()).field:
                continue
            answers = {node.then.id: True, node.otherwise.id: False}
            had = None  # What the condition could have been, while the `if` is under way.
            for event in self.of_type("node.started", "node.finished"):
                is_branch = event.type == "node.started" and event.node_id in answers
                if (event.type, event.node_id) == ("node.started", node.id):
                    had = sensors.verdicts(node.condition, readings, self.time_of(event), SLACK_S)
                    has_chosen = False
                elif is_branch and had is None:  # A cleanup that may not run still calls its stops.
                    branch = node.then if answers[event.node_id] else node.otherwise
                    assert branch.capability.id.startswith("stop."), f"{branch.id} was not chosen"
                elif is_branch:
                    # On the way back to a checkpoint, the choice that it made before stands.
                    stands = self.is_on_the_way_back(event) or self.is_a_cut_cleanups_stop(event)
                    assert answers[event.node_id] in had or stands, f"{node.id} chose, though {had}"
                    has_chosen = True
                elif event.node_id == node.id:
                    if not has_chosen and code_of(event):
                        assert (code_of(event), None in had) == ("sense_unknown", True)
                    had = None

    def is_a_cut_cleanups_stop(self, start):
        """Such a cleanup calls all of its stops, whichever branch it had taken."""
        earlier = (log for log in self.of_type("log") if log.seq < start.seq)
        cut = {log.node_id for log in earlier if "is cut short" in log.data["message"]}
        cleanups = (node.cleanup for node in self.ensures if node.id in cut)
        steps = (step for cleanup in cleanups for step in capability_nodes(cleanup))
        return any(step.id == start.node_id and is_stop(step) for step in steps)

    def is_on_the_way_back(self, start):
        left = next((each for each in reversed(self.made_way) if each.seq < start.seq), None)
        if left is None or left.data["checkpoint"] not in self.below[start.node_id]:
            return False
        since = (each for each in self.of_type("node.started") if left.seq < each.seq < start.seq)
        return all(each.node_id != left.data["checkpoint"] for each in since)

    def the_stop_is_within_the_bound(self):
        """Check the bound from the cancel, or from its cleanups' turn if the run was away."""
        if since := self.cancel:
            turn = self.of_type("run.started", "run.admitted", "run.made_way")[-1]
            if turn.type == "run.made_way" and self.ensures:
                return  # They waited, until something cut them short.
            since = max(since, turn, key=lambda each: each.seq)
            bound = longest_stop(self.run.workflow.workflow, self.record.schedule.cleanup_ms)
            took = self.time_of(self.events[-1]) - self.time_of(since)
            assert took <= total_ms(bound) / 1000 + SLACK_S

    def each_cleanup_runs_once(self):
        starts = [event.node_id for event in self.of_type("node.started")]
        for node in self.ensures:
            # A child begins anew within one `ensure`, if the run goes back to a checkpoint in it.
            turns = pairwise(each for each in starts if each in (node.id, node.child.id))
            if self.cut_at_seq == NEVER:
                assert starts.count(node.cleanup.id) == [*turns].count((node.id, node.child.id))

    def work_that_outlives_its_node_was_asked_to_stop(self):
        for motion in self.motions:
            ended = self.end_of(motion)
            can_be_asked = motion.script.start_s < NEVER and not motion.script.start_raises
            if can_be_asked and motion.ends_at > self.time_of(ended) + SLACK_S:
                assert motion.called("request_cancel") or motion.ends_at <= (
                    motion.began_at + motion.script.start_s
                ), f"{motion.node_id} was left moving, and never asked to stop"
            assert (
                len(motion.called("request_cancel")) <= 1 or self.record.robot.called_by_stop_alls
            )

    def executions_of(self, node):
        """Yield the `node.finished` of each execution of a node, with those of its children."""
        children, ended = {child.id for child in children_of(node)}, []
        for end in self.ends:
            if end.node_id in children and end.seq <= self.counts_until_seq:
                ended.append(end)
            elif end.node_id == node.id:
                yield end, ended
                ended = []

    def each_start_names_the_lap_of_every_loop_around_it(self):
        loops = [node for node in self.nodes if node.type in ("for_each", "repeat", "retry")]
        laps = Counter()
        for start in self.of_type("node.started"):
            laps[start.node_id] = 0
            laps.update(loop.id for loop in loops if loop.child.id == start.node_id)
            around = [loop.id for loop in loops if start.node_id in self.below[loop.child.id]]
            if start.seq <= self.counts_until_seq:
                assert start.data.get("laps", {}) == {loop: laps[loop] for loop in around}

    def each_execution_has_a_key_of_its_own(self):
        stops = {n.id for n in capability_nodes(self.run.workflow.workflow) if is_stop(n)}
        started, running = set(), {}
        for event in self.events:
            if event.type == "run.made_way":
                started.clear()
            if event.node_id is None or event.type == "log":
                continue
            key = payload_of(event).execution(event.node_id)
            if event.type == "node.started":
                is_early_stop = event.node_id in stops and event.seq > self.cut_at_seq
                assert key not in started or is_early_stop, f"{key} started twice"
                started.add(key)
                running[event.node_id] = key
            assert running[event.node_id] == key

    def an_if_runs_only_the_branch_that_it_recorded(self):
        for node in (each for each in self.nodes if each.type == "if"):
            branches = {node.then.id: "then"}
            branches |= {node.otherwise.id: "else"} if node.otherwise else {}
            recorded = None
            for start in self.of_type("node.started"):
                if start.node_id == node.id:
                    recorded = payload_of(start).branch
                elif start.node_id in branches and start.seq <= self.cut_at_seq:
                    assert branches[start.node_id] == recorded

    def each_payload_fits_its_type(self):
        for event in self.events:
            assert json.loads(encode(payload_of(event))) == event.data

    def a_loop_collects_from_the_laps_that_succeeded(self):
        for node in self.nodes:
            for end, laps in self.executions_of(node) if node.type == "for_each" else ():
                if end.seq <= self.counts_until_seq:
                    done = [lap for lap in laps if lap.data["state"] == "succeeded"]
                    assert laps[: len(done)] == done, f"{node.id} went on after a bad lap"
                    assert end.data["output"] == {"collected": list(range(len(done)))}

    def outputs_are_what_was_last_given(self):
        given = {end.node_id: end.data["output"].get("collected") for end in self.ends}
        expected = {loop: given.get(loop) for loop in self.run.workflow.outputs}
        assert self.run.outcome.output == self.events[-1].data.get("output", {}) == expected

    def only_a_listed_error_is_recovered_from(self):
        for node in self.nodes:
            for _, tries in self.executions_of(node) if getattr(node, "errors", None) else ():
                for end in tries[:-1]:
                    names = {code_of(end), end.data["error"]["details"].get("reason")}
                    assert names & set(node.errors), f"{node.id} went on after {names}"
