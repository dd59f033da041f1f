"""Reads a day's record for the invariants, beside that of the same mission uninterrupted."""

import json
from functools import cached_property

import roboarc
from roboarc.contracts.events import parse_time
from roboarc.contracts.places import Lap
from roboarc.workflow.checkpoints import Ancestry
from tests.missions.playing import uninterrupted


class Story:
    def __init__(self, record):
        self.record, self.day, self.events = record, record.life, record.events
        self.tree = Ancestry(
            roboarc.parse_workflow(json.dumps(self.day.documents["mission"])).workflow
        )
        self.calls = [each for each in record.goals if each.run_id in record.chain]
        """Those of the mission, in all of its runs."""
        self.skips = [
            Lap(**each) for run in record.chain for each in self.start(run).get("skips", ())
        ]

    @cached_property
    def reference(self):
        """The record of the mission on a quiet day, with the same laps given up."""
        return uninterrupted(self.day, self.skips)

    @property
    def is_comparable(self):
        """Whether the reference must agree. A retry's next attempt does a lap that was given up."""
        return not any(self.around(each.loop, "retry") for each in self.skips)

    def start(self, run_id):
        return self.events[run_id][0].data

    def of_type(self, run_id, *types):
        return [event for event in self.events[run_id] if event.type in types]

    def time_of(self, event):
        return round(parse_time(event.occurred_at) - self.record.epoch, 5)

    def is_lost(self, event):
        """Return whether a crash in the event's own instant may have kept it from the disk."""
        return any(each.arrived.time == self.time_of(event) for each in self.deeds("crash"))

    def calls_of(self, run_id):
        return [each for each in self.record.goals if each.run_id == run_id]

    def deeds(self, *kinds):
        return [each for each in self.record.deeds if each.kind in kinds and each.accepted]

    def around(self, node_id, node_type):
        """Return the mission's nodes of this type that the node is in."""
        return [each for each in self.tree.path_to(node_id)[:-1] if each.type == node_type]

    def is_in(self, node_id, outer):
        return any(each is outer for each in self.tree.path_to(node_id))

    def ensure_of(self, call):
        """Return the `ensure` whose cleanup made the call, if one did."""
        ensures = self.around(call.node_id, "ensure")
        return next((each for each in ensures if self.is_in(call.node_id, each.cleanup)), None)

    def is_on_return(self, call):
        return bool(self.around(call.node_id, "checkpoint"))

    def is_given_up(self, call):
        return any(each.laps.items() <= call.laps.items() for each in self.skips)

    def between(self, earlier, later):
        """Return the take-ups between two calls."""
        return [it for it in self.record.take_ups if earlier.sent < it.deed.arrived < later.sent]

    def was_retried(self, earlier, later):
        """Return whether a retry around a step had a failure to answer between two of its calls."""
        return any(
            self.is_in(each.node_id, retry)
            for retry in self.around(later.node_id, "retry")
            for each in self.calls
            if each.how == "blocked" and earlier.sent <= each.sent < later.sent
        )

    def repeats(self):
        """Yield each two successive calls of one step in one lap, unless a retry explains them."""
        last = {}
        for call in self.calls:
            if (earlier := last.get(call.key)) and not self.was_retried(earlier, call):
                yield earlier, call
            last[call.key] = call

    def name(self, run_id):
        """Describe a run. Runs are numbered, since their ids are random."""
        return (
            f"run {list(self.record.created).index(run_id)} ({self.start(run_id)['workflow_id']})"
        )
