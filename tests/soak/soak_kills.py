"""`python -m tests.soak.soak_kills [KILLS [SEED]]`: `kill -9` of a real host, over and over.

After each restart, what the host says is held against the robot's own record.
"""

import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import httpx

from tests.helpers.served import environment, serve_process
from tests.helpers.wired_robot import COMMAND, RESOURCES, job, wired_robot

SERVE = (*COMMAND, "serve")
LONGEST_LIFE_S = 0.6
LONGEST_QUEUE = 12


def kill_as_it_starts(serve, env, start_up_s, dice):
    """Kill a host near the end of its start, which is when it recovers the store."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*serve, "--port=0"], env=environment(**env), **quiet) as host:
        time.sleep(start_up_s * dice.uniform(0.7, 1))
        host.kill()


class Soak:
    def __init__(self, seed, env, motions):
        self.seed, self.env, self.motions = seed, env, motions
        self.jobs = {}  # Each request, by its key.
        self.accepted = {}  # The run of each key that has had a reply.
        self.unanswered = None
        self.open_runs = set()
        self.killed_at = None
        self.start_up_s = 0
        self.seen = Counter()

    def live_and_die(self, life, last=False):
        dice = random.Random(f"{self.seed} {life}")
        began = time.monotonic()
        with serve_process(command=SERVE, env=self.env) as host:
            self.start_up_s = time.monotonic() - began
            if self.killed_at:
                self.check_the_restart(host.http)
            if last:
                self.finish(host)
                return
            killer = threading.Timer(dice.uniform(0, LONGEST_LIFE_S), host.process.kill)
            self.mend(host.http)
            killer.start()
            with suppress(httpx.TransportError):
                self.work(host.http, dice, life)
            killer.join()
            assert host.process.wait() == -9, host.stderr()
            self.killed_at = time.monotonic()
        self.seen["kills"] += 1
        if dice.random() < 0.1:
            kill_as_it_starts(SERVE, self.env, self.start_up_s, dice)
            self.seen["more kills, during a start"] += 1

    def check_the_restart(self, http):
        board = http.get("/resources").json()
        assert board["stopped"], "the host is not latched"
        held = {each["name"] for each in board["resources"] if each["quarantine"]}
        moving = {each.resource for each in self.motions if each.ends_at > self.killed_at}
        assert moving <= held, f"{moving - held} may be moving, and is free"
        self.seen["kills in mid-move"] += bool(moving)
        for run_id in sorted(self.open_runs):
            reply = http.get(f"/runs/{run_id}")
            assert reply.status_code == 200, f"{run_id} was accepted, and is unknown"
            self.check_run(reply.json())
        twice = Counter((each.job, each.node_id) for each in self.motions).most_common(1)
        assert all(times == 1 for _, times in twice), f"run twice: {twice}"

    def check_run(self, run):
        run_id, state = run["run_id"], run["state"]
        moves = [each for each in self.motions if each.run_id == run_id]
        if state == "paused":
            assert not moves, f"{run_id} has moved, and could be continued from its start"
            self.seen["came back paused"] += 1
            return
        if state == "succeeded":
            assert len(moves) == len(self.jobs[moves[0].job]["workflow"]["children"])
        else:
            assert run["result"]["error"]["code"] == "interrupted", run
        self.seen["succeeded" if state == "succeeded" else "interrupted"] += 1
        self.open_runs.remove(run_id)

    def mend(self, http):
        """As an operator would, once the robot is at rest."""
        time.sleep(max([0, *(each.ends_at - time.monotonic() for each in self.motions[-9:])]))
        for resource in RESOURCES:
            http.post(f"/resources/{resource}/release").raise_for_status()
        http.post("/resume").raise_for_status()

    def take_up_again(self, http):
        if self.unanswered:
            self.seen["starts sent again"] += 1
            self.start(http, self.unanswered)
        for run_id in sorted(self.open_runs):
            http.post(f"/runs/{run_id}/continue").raise_for_status()

    def work(self, http, dice, life):
        self.take_up_again(http)
        for number in count():
            time.sleep(dice.uniform(0, 0.03))
            if len(http.get("/runs?state=queued").json()["runs"]) < LONGEST_QUEUE:
                key = f"job-{life}-{number}"
                moves = [
                    (dice.choice(RESOURCES), round(dice.uniform(0, 0.08), 3))
                    for _ in range(dice.randint(1, 3))
                ]
                self.jobs[key] = job(key, *moves)
                self.start(http, key)

    def start(self, http, key):
        self.unanswered = key
        reply = http.post("/runs", json=self.jobs[key], headers={"Idempotency-Key": key})
        run_id = reply.raise_for_status().json()["run_id"]
        assert self.accepted.setdefault(key, run_id) == run_id, f"{key} has started two runs"
        self.open_runs.add(run_id)
        self.unanswered = None

    def finish(self, host):
        """Each run that is left can still be done, and no old key starts anything."""
        self.mend(host.http)
        self.take_up_again(host.http)
        for run_id in sorted(self.open_runs):
            host.result(run_id)
            self.check_run(host.http.get(f"/runs/{run_id}").json())
        for key in list(self.accepted):
            self.start(host.http, key)
        (counted,) = host.http.get("/report").json()["workflows"]
        assert sum(counted["states"].values()) == len(self.accepted)
        assert len({(each.job, each.node_id) for each in self.motions}) == len(self.motions)


def soak(kills, seed=0):
    with tempfile.TemporaryDirectory() as folder, wired_robot() as (env, motions):
        soaked = Soak(
            seed, env | {"XDG_STATE_HOME": folder, "ROBOARC_MACHINE_DIR": folder}, motions
        )
        for life in range(kills + 1):
            try:
                soaked.live_and_die(life, last=life == kills)
            except Exception as error:
                error.add_note(f"in life {life} of seed {seed}")
                raise
    return {"runs": len(soaked.accepted), "motions": len(motions), **soaked.seen}


if __name__ == "__main__":
    for what, number in soak(*map(int, sys.argv[1:] or [1000])).items():
        print(f"  {what}: {number:,}")
