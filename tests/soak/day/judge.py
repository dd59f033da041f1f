"""Holds what the hosts said against what the robot and the building did, by the record alone."""

import re
from collections import Counter
from dataclasses import dataclass, field

from tests.soak.day.library import BAD_EDITION, LOW

EXPECTED = [
    *("rounds done", "urgent jobs done", "jobs cancelled", "hand-overs", "reports"),
    *("charges by the rule", "drives home", "drives cut short", "returns to a checkpoint"),
    *("taken up with redo", "taken up with skip", "taken up with nothing half done"),
    *("stops by door", "stops by person", "stops by crash", "crashes while it moved"),
    *("runs that ended interrupted", "runs that ended unreachable", "runs that ended no_reply"),
    *("runs that ended cancellation_incomplete", "starts refused with 409"),
    *("starts refused with 503", "failures owed an alert", "clean exit", "called at rest"),
    *("released", "resumed", "continued", "paused", "answered", "alert", "slow reply"),
]


@dataclass
class Job:
    rooms: list
    oldest_edition: int  # The library's, when it was asked for.
    edition: int | None = None
    made: set = field(default_factory=set)  # Steps and rooms, less what is to be done again.
    receipts: dict = field(default_factory=dict)
    skipped: set = field(default_factory=set)
    is_over: bool = False


class Judge:
    """Reads entries in the order of time, and raises `AssertionError` at the first fault."""

    def __init__(self):
        self.census, self.jobs = Counter(), {}
        self._edition = None
        self._moving = {}  # Each motion, by its number.
        self._stopped_by = None
        self._open_runs, self._begun_runs = set(), set()
        self._held_runs = set()  # Those that may not move until a person continues them.
        self._charges, self._charges_by_hand = set(), set()
        self._runs_of_this_host, self._untold_failures = set(), 0

    def read(self, entries):
        for entry in entries:
            try:
                getattr(self, "_" + entry.kind.replace(" ", "_"), self._count)(entry)
            except AssertionError as fault:
                fault.add_note(f"at {entry}")
                raise
        self.census["charges by the rule"] = len(self._charges - self._charges_by_hand)

    def check_the_end(self, mishaps):
        lost = [name for name, job in self.jobs.items() if not job.is_over]
        assert not lost, f"never done, and not accounted for: {lost}"
        missing = [each for each in (*EXPECTED, *mishaps) if not self.census[each]]
        assert not missing, f"never occurred: {missing}"

    def _count(self, entry):
        self.census[entry.kind] += 1

    def _mishap(self, entry):
        self.census[entry.name] += 1

    def _refused(self, entry):
        self.census[f"starts refused with {entry.status}"] += 1

    # Nothing moves while it is stopped

    def _stopped(self, entry):
        self._stopped_by = entry.by
        self._held_runs |= self._open_runs
        self.census[f"stops by {entry.by}"] += 1
        self.census["crashes while it moved"] += entry.by == "crash" and bool(self._moving)

    def _resumed(self, entry):
        self._stopped_by = None
        self._count(entry)

    def _paused(self, entry):
        self._held_runs.add(entry.run)
        self._count(entry)

    def _continued(self, entry):
        self._held_runs.discard(entry.run)
        self._count(entry)

    def _motion(self, motion):
        assert not self._stopped_by, f"it moved during a stop by {self._stopped_by}"
        assert motion.run not in self._held_runs, "a run moved that nobody had continued"
        assert not self._moving, f"it was given an order during {self._moving}"
        assert motion.edition != BAD_EDITION, "a library that was refused is in force"
        self._moving[motion.number] = motion
        if motion.step == "dock":
            self._charges.add(motion.run)
        elif motion.step == "home":
            self.census["drives home"] += 1
        else:
            self._work(self.jobs[motion.job], motion)

    def _rest(self, entry):
        del self._moving[entry.number]
        self.census["drives cut short"] += entry.is_cut

    def _called_at_rest(self, entry):
        throughout = [each for each in self._moving.values() if each.at < entry.asked]
        assert not throughout, f"a stop was called confirmed during {throughout}"
        self._count(entry)

    def _sent_to_charge(self, entry):
        self._charges_by_hand.add(entry.run)
        self._count(entry)

    # Each request is done once, or is accounted for

    def _library(self, entry):
        self._edition = entry.edition

    def _request(self, entry):
        self.jobs[entry.job] = Job(entry.rooms, self._edition)

    def _accepted(self, entry):
        self._open_runs.add(entry.run)
        self._runs_of_this_host.add(entry.run)

    def _work(self, job, motion):
        assert not job.is_over, "it worked on a job that was over"
        job.edition = job.edition or motion.edition
        assert job.oldest_edition <= job.edition == motion.edition, "it has the wrong document"
        if motion.job.startswith("round") and motion.run not in self._begun_runs:
            assert motion.battery > LOW, "a round began on a low battery"
        self._begun_runs.add(motion.run)
        self.census["returns to a checkpoint"] += motion.step == "look"
        if motion.part == "arm":
            assert motion.place == motion.room, "it handed over in the wrong room"
            self._make_once(job, "hand-over", motion.room)
            job.receipts[motion.room] = motion.number

    def _report(self, entry):
        self._make_once(self.jobs[entry.job], "report", entry.room)

    def _make_once(self, job, step, room):
        assert (step, room) not in job.made, f"{step} was made twice, and nobody said redo"
        assert room not in job.skipped, f"{step} was made in a lap that was given up"
        job.made.add((step, room))
        self.census[f"{step}s"] += 1

    def _taken_up(self, entry):
        job = self.jobs[entry.job]
        steps = {(step, job.rooms[lap - 1]) for step, lap in entry.steps}
        if entry.choice == "redo":
            job.made -= steps
        elif entry.choice == "skip":
            job.skipped |= {room for _, room in steps}
        self.census[f"taken up with {entry.choice or 'nothing half done'}"] += 1

    def _ended(self, entry):
        self._open_runs.discard(entry.run)
        if not entry.unconfirmed:
            moving = [each for each in self._moving.values() if each.run == entry.run]
            assert not moving, f"a run's end was called seen during {moving}"
        self.census[f"runs that ended {entry.why}"] += 1
        is_this_hosts = entry.run in self._runs_of_this_host or entry.why == "interrupted"
        if entry.state in ("failed", "timed_out") and is_this_hosts:
            self._untold_failures += 1
            self.census["failures owed an alert"] += 1

    def _done(self, entry):
        job = self.jobs[entry.job]
        due = [room for room in job.rooms if room not in job.skipped]
        missing = {(step, room) for step in ("hand-over", "report") for room in due} - job.made
        assert not missing, f"it succeeded without {missing}"
        receipts = [job.receipts[room] if room in due else None for room in job.rooms]
        assert entry.receipts == receipts, f"the robot gave the receipts {receipts}"
        job.is_over = True
        self.census["rounds done" if entry.job.startswith("round") else "urgent jobs done"] += 1

    def _cancelled(self, entry):
        self.jobs[entry.job].is_over = True
        self.census["jobs cancelled"] += 1

    # Each failure is told, by its host's exit at the latest

    def _host_started(self, entry):
        self._runs_of_this_host, self._untold_failures = set(), 0
        self._count(entry)

    def _alert(self, entry):
        if re.search("“(round|urgent)”: ", entry.title):
            folded = re.findall(r"^Earlier, (?:(\d+) times|at)", entry.text, re.M)
            self._untold_failures -= 1 + sum(int(times or 1) for times in folded)
        self._count(entry)

    def _clean_exit(self, entry):
        assert self._untold_failures <= 0, f"no alert told of {self._untold_failures} failed runs"
        assert entry.status == 0, "the host did not exit with 0"
        assert not self._moving, f"the host exited with 0 during {self._moving}"
        self._held_runs |= self._open_runs
        self._count(entry)
