"""A seeded bad day for a real fleet. What the fleet said is then held against the hosts' stores.

The seed fixes the missions and the order of the faults. Real processes decide where each one falls.
"""

import os
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import suppress

import trio

from roboarc.contracts.claims import FRESH_S
from roboarc.errors import RoboArcError
from roboarc.fleet.desk import open_desk
from roboarc.fleet.file import read_fleet
from roboarc.fleet.missions import Order
from tests.helpers.fleet import TemporalServer, open_site
from tests.helpers.support import wait_until

NAMES = ["ann", "bob", "cy", "dot", "eli"]
BACKLOG = 12
MISSIONS_PER_FAULT = 12
ROBOT_FAULTS = ["worker killed", "host killed", "host's link frozen", "Temporal's link frozen"]
FAULTS = [*ROBOT_FAULTS, *ROBOT_FAULTS, "worker frozen", "both killed", "server killed"]
STUCK_S = 90


class BadDay:
    def __init__(self, site, count, seed):
        self.site, self.count, self.seed = site, count, seed
        self.seen = Counter()
        self.said = defaultdict(list)  # By key: when the fleet said that it was over, and how.
        self.cancelled_at = {}  # When Temporal was known to have the cancel, or the terminate.
        self.in_trouble = set()

    async def run(self):
        async with open_desk(read_fleet(self.site.file)) as desk, trio.open_nursery() as nursery:
            self.desk, room = desk, trio.Semaphore(BACKLOG)
            dice, faults = random.Random(self.seed), []
            for number in range(self.count):
                await room.acquire()
                nursery.start_soon(self.see_through, f"m{number}", room)
                if number % MISSIONS_PER_FAULT == MISSIONS_PER_FAULT // 2:
                    faults = faults or dice.sample(FAULTS, len(FAULTS))
                    nursery.start_soon(
                        self.strike, faults.pop(), dice.random(), dice.uniform(0.5, 3)
                    )

    async def see_through(self, key, room):
        """Queue a mission, perhaps take it back, and note what the fleet says of its end."""
        dice = random.Random(f"{self.seed} {key}")
        inputs = {"tag": key, "ms": dice.choice([10, 50, 200, 600]), "stop_ms": 100}
        order = Order("trip", inputs, robot=dice.choice([None] * 45 + NAMES))
        fate = dice.choices(
            ["left alone", "cancel", "cancel in Temporal", "terminate"], [20, 2, 1, 1]
        )[0]
        when = dice.choice(["queued", "pending", "running", "running"])
        began, has_room = trio.current_time(), True
        await self.insist(self.desk.submit, key, order, dice.choice([0, 0, 1]))
        while not (standing := await self.insist(self.desk.look, key)).is_over:
            if key not in self.cancelled_at and fate != "left alone" and standing.state == when:
                standing = await self.insist(self.take_back, key, fate) or standing
                self.cancelled_at[key] = time.time()
                self.seen[f"{fate}, {when}"] += 1
                if standing.is_over:
                    self.said[key].append((time.time(), standing))
            # One that any robot may take keeps its room, or a slow machine's queue only grows.
            is_tied = order.robot or standing.robot
            if has_room and is_tied and trio.current_time() > began + 5:  # Its robot is in trouble.
                room.release()
                has_room = False
            assert trio.current_time() < began + STUCK_S, f"stuck: {standing}"
            await trio.sleep(0.3 if fate == "left alone" else 0.05)
        self.said[key].append((time.time(), standing))
        if has_room:
            room.release()

    async def take_back(self, key, fate):
        if fate == "cancel":
            return await self.desk.cancel(key)
        verb = "terminate" if fate == "terminate" else "cancel"

        def ask():
            from temporalio.service import RPCError

            try:
                self.site.in_temporal(lambda it: getattr(it.get_workflow_handle(key), verb)())
            except RPCError as error:
                if error.status.name != "NOT_FOUND":  # That means that it has ended meanwhile.
                    raise RoboArcError(str(error)) from None

        return await trio.to_thread.run_sync(ask)

    async def insist(self, call, *arguments):
        with trio.fail_after(STUCK_S):
            while True:
                with suppress(RoboArcError):
                    return await call(*arguments)
                await trio.sleep(0.2)

    async def strike(self, fault, pick, lasts_s):
        while not (well := [it for it in NAMES if it not in self.in_trouble]):
            await trio.sleep(0.1)
        name = "server" if fault == "server killed" else well[int(pick * len(well))]
        if name not in self.in_trouble:
            self.in_trouble.add(name)
            await trio.to_thread.run_sync(self.suffer, fault, self.site.robots.get(name), lasts_s)
            self.in_trouble.remove(name)
            self.seen[fault] += 1

    def suffer(self, fault, robot, lasts_s):
        if fault == "server killed":
            self.site.temporal.kill()
            time.sleep(lasts_s / 3)
            self.site.temporal.start()
        elif fault == "worker frozen":
            os.kill(robot.worker.pid, signal.SIGSTOP)
            time.sleep(2 * lasts_s)
            os.kill(robot.worker.pid, signal.SIGCONT)
        elif fault.endswith("frozen"):
            with (robot.link if fault.startswith("host") else robot.temporal_link).frozen():
                time.sleep(2 * lasts_s)
        else:
            if fault != "host killed":
                robot.kill_worker()
            if fault != "worker killed":
                robot.kill_host()
                robot.start_host()
                robot.put_right()
            if fault != "host killed":
                robot.start_worker()
                wait_until(lambda: has_joined_at_last(robot))

    def check(self):
        """Hold all that the fleet and Temporal said against the stores."""
        closed = wait_until(self.closed_in_temporal, STUCK_S)
        runs = defaultdict(list)
        for run in self.site.runs():
            runs[run.tag].append(run)
        assert len(self.said) == len(closed) == self.count
        assert runs.keys() <= self.said.keys()
        for key, said in self.said.items():
            assert len(runs[key]) <= 1, f"{key} ran twice: {runs[key]}"
            run = runs[key][0] if runs[key] else None
            assert run or key in self.cancelled_at, f"{key} was lost: {said}"
            truth = "canceled" if run is None else "unconfirmed" if run.unconfirmed else run.state
            for at, standing in said:
                assert standing.state == truth, f"{standing}, but the store has {run}"
                assert standing.run_id == (run and run.run_id), f"{standing}, but {run}"
                assert run is None or run.finished_at <= at, f"{standing} came before {run} ended"
            status, closed_at = closed[key]
            if status != "TERMINATED":
                expected = {"succeeded": "COMPLETED", "canceled": "CANCELED"}.get(truth, "FAILED")
                assert status == expected, f"{key} is {status} in Temporal, but the store has {run}"
                assert run is None or run.finished_at <= closed_at, f"{key} closed before {run}"
            if run and key in self.cancelled_at:
                late = run.started_at - self.cancelled_at[key]
                assert late < FRESH_S, f"{key} began {late:.1f} s after its cancel"
            self.seen[truth if run else "never began"] += 1

    def closed_in_temporal(self):
        async def listed(client):
            return [it async for it in client.list_workflows()]

        time.sleep(0.3)
        missions = self.site.in_temporal(listed)
        if all(it.close_time for it in missions):
            return {it.id: (it.status.name, it.close_time.timestamp()) for it in missions}
        return None


def has_joined_at_last(robot):
    """Restart a worker that found no server, as systemd would."""
    if robot.worker.poll() is not None:
        assert "cannot use Temporal" in robot.worker_log(), robot.worker_log()
        robot.start_worker()
    return "has joined" in robot.worker_log()


def live_through(folder, count, seed, set_variable):
    """Run a bad day, and check it. Return a count of its faults and its missions' ends."""
    with TemporalServer(folder) as temporal, open_site(folder, temporal, NAMES) as site:
        for name, token in site.tokens.items():
            set_variable(name, token)
        for robot in site.robots.values():
            robot.start_host()
            robot.start_worker()
        day = BadDay(site, count, seed)
        trio.run(day.run)
        day.check()
        for robot in site.robots.values():
            assert robot.worker.poll() is None, robot.worker_log()
            assert "Traceback" not in robot.worker_log(), robot.worker_log()
        return day.seen
