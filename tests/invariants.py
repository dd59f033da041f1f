"""What must hold of every schedule, judged against the fake robot's own record."""

from collections import Counter
from itertools import combinations

from roboarc import State
from roboarc.contracts.events import parse_time
from roboarc.contracts.workflow import EnsureNode, walk
from roboarc.rehearsal.stop_bound import longest_stop, total_ms
from tests.fake_robot import NEVER

SLACK_S = 1e-5  # Stamps are rounded to the microsecond.


def check(record):
    for run, events in record.runs:
        story = Story(record, run, events)
        story.seq_has_no_gaps()
        story.each_execution_ends_once_and_inside_its_parent()
        story.a_confirmed_end_leaves_nothing_moving()
        story.an_unconfirmed_end_becomes_the_runs_error()
        story.only_cleanups_start_after_a_cancel()
        story.the_stop_is_within_the_bound()
        story.each_cleanup_runs_once()
        story.work_that_outlives_its_node_was_asked_to_stop()
    one_owner_per_resource(record.robot.motions)


def one_owner_per_resource(motions):
    moves = [motion for motion in motions if motion.resource and not motion.is_stop]
    for earlier, later in combinations(moves, 2):
        if earlier.resource == later.resource:
            assert earlier.ends_at <= later.began_at, f"{later.node_id} began on a moving part"


def is_unconfirmed(event):
    error = event.data["error"]
    return error is not None and error["details"].get("stop_confirmed") is False


class Story:
    def __init__(self, record, run, events):
        self.record, self.run, self.events = record, run, events
        self.motions = [each for each in record.robot.motions if each.run_id == run.run_id]
        self.nodes = list(walk(run.workflow.workflow))
        self.below = {node.id: {each.id for each in walk(node)} for node in self.nodes}
        self.ensures = [node for node in self.nodes if isinstance(node, EnsureNode)]
        self.cancel = next(iter(self.of_type("run.cancel_requested")), None)
        self.halted_at_seq = record.halted_at_seq.get(run.run_id, NEVER)

    def of_type(self, *types):
        return [event for event in self.events if event.type in types]

    def time_of(self, event):
        return parse_time(event.occurred_at) - self.record.epoch

    def seq_has_no_gaps(self):
        assert [event.seq for event in self.events] == list(range(1, len(self.events) + 1))
        assert self.of_type("run.started", "run.finished") == [self.events[0], self.events[-1]]
        assert self.run.state.terminal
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
                assert not running & self.below[event.node_id] or event.seq > self.halted_at_seq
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
                    out_of_turn = motion.is_stop and motion.began_at_seq > self.halted_at_seq
                    if out_of_turn and event.node_id not in (None, motion.node_id):
                        continue  # It belongs to the ensure, not to the branch it is written in.
                    if inside and began[event.node_id] <= motion.began_at_seq < event.seq:
                        assert motion.ends_at <= self.time_of(event) + SLACK_S, (
                            f"{event.node_id} is {event.data['state']}; {motion.node_id} moves"
                        )

    def an_unconfirmed_end_becomes_the_runs_error(self):
        errors = [e.data["error"] for e in self.of_type("node.finished") if is_unconfirmed(e)]
        if errors:
            assert self.run.state == "failed"
            assert self.events[-1].data["error"] in errors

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

    def the_stop_is_within_the_bound(self):
        if self.cancel:
            bound = longest_stop(self.run.workflow.workflow, self.record.schedule.cleanup_ms)
            took = self.time_of(self.events[-1]) - self.time_of(self.cancel)
            assert took <= total_ms(bound) / 1000 + SLACK_S

    def each_cleanup_runs_once(self):
        starts = Counter(event.node_id for event in self.of_type("node.started"))
        for node in self.ensures:
            if self.halted_at_seq == NEVER:
                assert starts[node.cleanup.id] == starts[node.child.id]

    def work_that_outlives_its_node_was_asked_to_stop(self):
        for motion in self.motions:
            ended = next(
                event
                for event in self.of_type("node.finished")
                if event.node_id == motion.node_id and event.seq > motion.began_at_seq
            )
            can_be_asked = motion.script.start_s < NEVER and not motion.script.start_raises
            if can_be_asked and motion.ends_at > self.time_of(ended) + SLACK_S:
                assert motion.called("request_cancel") or motion.ends_at <= (
                    motion.began_at + motion.script.start_s
                ), f"{motion.node_id} was left moving, and never asked to stop"
            assert len(motion.called("request_cancel")) <= 1
