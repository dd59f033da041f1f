"""What befalls the robot. Each mishap checks what a person would expect to be told of it."""

import random
import signal
import time
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import partial

import pytest
import trio

from roboarc.client import Refused
from roboarc.errors import RoboArcError
from tests.soak.day.keeper import wait_for
from tests.soak.day.library import BAD_EDITION
from tests.soak.soak_host import fill

DAY_S = 86_400


class Mishaps:
    def __init__(self, site, jobs, keeper, seed):
        self.site, self.jobs, self.keeper, self.tend_until = site, jobs, keeper, keeper.tend_until
        self.client, self.robot, self.record = site.client, site.robot, site.record
        self.dice = random.Random(seed)
        self._days_off = 0
        self.sparing_the_host = [
            self.door_in_mid_drive,
            self.door_during_a_prompt,
            self.urgent_job_in_mid_drive,
            self.pause_in_mid_drive,
            self.stop_at_any_moment,
            self.stop_from_a_page,
            self.brakes_fail,
            self.building_dies,
            self.building_hangs,
            self.reload,
            self.bad_reload,
            self.disk_fills,
            self.clock_jumps_forward,
            self.clock_jumps_back,
        ]
        self.ending_the_host = [
            self.restart_by_sigint,
            self.restart_by_sigterm_with_the_door_open,
            self.kill_at_any_moment,
            self.kill_in_mid_drive,
            self.kill_in_mid_hand_over,
            self.kill_in_mid_request,
            self.kill_with_a_full_disk,
            self.kill_and_lose_the_time,
        ]
        self.names = [each.__name__ for each in self.sparing_the_host + self.ending_the_host]

    async def strike(self, mishap):
        """Let it happen, and then have the robot finish a few more jobs."""
        await mishap()
        self.record.note("mishap", name=mishap.__name__)
        enough = self.jobs.closed + self.dice.randint(2, 8)
        await self.tend_until(f"work after {mishap.__name__}", lambda: self.jobs.closed >= enough)

    # What they share

    @asynccontextmanager
    async def _in_mid(self, step):
        """Begin the block during this step, which goes on until the block ends or it is halted."""
        self.jobs.takes_orders = False
        await self.tend_until("no urgent job", lambda: "urgent" not in "".join(self.jobs.open))
        with self.robot.holding(step):
            self.jobs.order("round", question="")
            self.jobs.order("round", question="")
            while True:
                await self.tend_until(step, lambda: step in self.robot.moving.values())
                moved = self.record.watch("rest")
                await trio.sleep(0.2)  # A charge that was about to cut in does so now.
                if not moved():
                    break
            self.jobs.takes_orders = True
            yield

    async def _alerted(self, words):
        """Wait until this host has sent one such alert. It may hold back the later ones."""

        def has_come():
            return any(words in f"{each.title}\n{each.text}" for each in self.site.alerts())

        await wait_for(f"an alert with {words!r}", has_come)

    async def _verdict(self, verdict):
        async def is_given():
            return (await self.client.status()).verdict == verdict

        await wait_for(f"the verdict {verdict}", is_given)

    async def _scraped(self, metric, value):
        async def is_shown():
            return await self.site.query(metric) == value

        await wait_for(f"Prometheus to show {metric} {value}", is_shown)

    async def _prompt(self, question):
        """Order a job that asks this, and return its prompt once that is open."""

        async def find():
            return next((it for it in await self.client.prompts() if it.text == question), None)

        self.keeper.left_open = question
        self.jobs.order("round", question)
        return await self.tend_until(f"the prompt {question!r}", find)

    async def _answer_on_a_page(self, prompt):
        await self.site.pages.both_show(prompt.text)
        await self.site.pages.press(self.dice.choice(["desk", "phone"]), "no")

        async def is_answered():
            events = await self.client.events(prompt.run_id)
            return [each.data for each in events if each.type == "node.answered"]

        (answer,) = await wait_for("the page's answer", is_answered)
        assert (answer["answer"], answer["answered_by"][:4]) == ("no", "page"), answer
        self.keeper.left_open = None

    @asynccontextmanager
    async def _door_open(self):
        heard = self.record.watch("stopped", by="door")
        self.robot.door_open = True
        yield partial(wait_for, "the host to hear the door", heard)
        await self._alerted("Interlock 'door'")
        with pytest.raises(Refused, match="door"):
            await self.client.resume()
        self.robot.door_open = False

    async def _stop(self):
        await self.client.stop()
        self.record.note("stopped", by="person")

    async def _ended(self, why):
        await self.tend_until(f"a run that ends with {why}", self.record.watch("ended", why=why))

    async def _fill_the_disk(self):
        """Return once a start has been refused. SQLite first uses up the room that it has."""
        await trio.to_thread.run_sync(fill, self.site.disk / "ballast")
        refusals = self.record.watch("refused", status=503)
        while not refusals():
            assert len(self.jobs.open) < 100, "a full disk takes each start"
            self.jobs.order("round")
            await trio.sleep(0.4)
            await self.keeper.tend()

    async def _crash(self, meanwhile=lambda: None):
        await self.site.end_host(signal.SIGKILL)
        meanwhile()
        await self.site.start_host()
        assert (await self.client.status()).stopped, "the host is not latched after a crash"

    async def _told_of_the_crash(self):
        await self._alerted("A stop-all is in force")
        await self.site.pages.both_show("After the crash")

    # While the host lives

    async def door_in_mid_drive(self):
        async with self._in_mid("drive"), self._door_open() as heard:
            await heard()
            await self._verdict("confirmed")

    async def door_during_a_prompt(self):
        prompt = await self._prompt("Please open the door.")
        async with self._door_open() as heard:
            await heard()
            await self._answer_on_a_page(prompt)

    async def urgent_job_in_mid_drive(self):
        async with self._in_mid("drive"):
            job = self.jobs.order("urgent", question="")
            await self.tend_until("the round to make way", lambda: job not in self.jobs.open)

    async def pause_in_mid_drive(self):
        async with self._in_mid("drive"):
            for run in (await self.client.pause_all()).runs:
                self.record.note("paused", run=run.run_id)
            await wait_for("the pause", lambda: not self.robot.moving)
        await trio.sleep(0.3)

    async def stop_at_any_moment(self):
        await trio.sleep(self.dice.uniform(0, 0.1))
        await self._stop()
        await self._verdict("confirmed")

    async def stop_from_a_page(self):
        async with self._in_mid("drive"):
            await self.site.pages.stop("phone")
            await self.site.pages.both_show("Stopped: confirmed")
            self.record.note("stopped", by="person")
        await self._alerted(" at 127.0.0.1")
        await self._scraped("roboarc_stop_latched", 1)

    async def brakes_fail(self):
        async with self._in_mid("drive"):
            with self.robot.holding("brake"):
                await self._stop()
                await self._verdict("unconfirmed")
                await self._alerted("NOT confirmed")
                await self.site.pages.both_show("NOT confirmed")
                await self._scraped('roboarc_quarantined{resource="base"}', 1)

    async def building_dies(self):
        await trio.to_thread.run_sync(self.site.building.kill)
        await self._ended("unreachable")
        self.site.building.start()

    async def building_hangs(self):
        self.site.building.is_hung = True
        await self._ended("no_reply")
        self.site.building.is_hung = False

    async def reload(self):
        self.site.edition += 1
        self.site.write_library(self.site.edition)
        await self.client.reload()
        self.record.note("library", edition=self.site.edition)

    async def bad_reload(self):
        self.site.write_library(BAD_EDITION)
        broken = self.site.scratch / "library/urgent.json"
        text = broken.read_text()
        broken.write_text(self.dice.choice([text[:-9], text.replace("hand_over", "fly")]))
        with pytest.raises(RoboArcError, match=broken.name):
            await self.client.reload()
        self.site.write_library(self.site.edition)

    async def disk_fills(self):
        await self._fill_the_disk()
        if self.dice.random() < 0.5:
            await self.stop_at_any_moment()
        (self.site.disk / "ballast").unlink()

    async def clock_jumps_forward(self):
        await self._jump(self.dice.choice([2, 9, 400]))

    async def clock_jumps_back(self):
        await self._jump(-self.dice.choice([2, 9, 400]))

    async def _jump(self, days):
        self._days_off += days
        self.site.set_clock(self._days_off)

        async def has_jumped():
            if run_id := next(filter(None, reversed(self.jobs.open.values())), None):
                last = (await self.client.events(run_id))[-1]
                off_s = datetime.fromisoformat(last.occurred_at).timestamp() - time.time()
                return round(off_s / DAY_S) == self._days_off
            return False

        await self.tend_until("the host's clock to jump", has_jumped)

    # The host ends

    async def restart_by_sigint(self):
        await self.site.end_host(signal.SIGINT)
        await self.site.start_host()
        await trio.sleep(0.3)
        # A host holds back all but its first few prompts, so this is the time to leave one open.
        prompt = await self._prompt("Is anybody there?")
        await self._alerted(prompt.text)
        await self._answer_on_a_page(prompt)

    async def restart_by_sigterm_with_the_door_open(self):
        async with self._in_mid("drive"):
            await self.site.end_host(signal.SIGTERM)
        async with self._door_open() as heard:
            await self.site.start_host()
            await heard()

    async def kill_at_any_moment(self):
        await trio.sleep(self.dice.uniform(0, 0.2))
        await self._crash(partial(setattr, self.site.receiver, "status", 503))
        await wait_for("a refused alert", lambda: "did not take" in self.site.host.stderr())
        self.site.receiver.status = 200
        await self._told_of_the_crash()

    async def kill_in_mid_drive(self):
        async with self._in_mid("drive"):
            await self._crash()
            await wait_for("the next host to halt the robot", lambda: not self.robot.moving)
        await self._told_of_the_crash()

    async def kill_in_mid_hand_over(self):
        async with self._in_mid("hand-over"):
            await self._crash()
            await self._verdict("unconfirmed")
            await self._alerted("--remaining")
            await self._told_of_the_crash()

    async def kill_in_mid_request(self):
        self.site.building.is_hung = True
        await self.tend_until("a report", self.record.watch("report"))
        await self._crash(partial(setattr, self.site.building, "is_hung", False))
        await self._told_of_the_crash()

    async def kill_with_a_full_disk(self):
        await self._fill_the_disk()
        await self._crash((self.site.disk / "ballast").unlink)
        await self._told_of_the_crash()

    async def kill_and_lose_the_time(self):
        """The computer comes back with an earlier date, and a resume from before arrives late."""
        await self._stop()
        seen = (await self.client.status()).ts
        self._days_off = round((seen - time.time()) / DAY_S) - 30
        await self._crash(partial(self.site.set_clock, self._days_off))
        with suppress(Refused):
            await self.client.resume(seen=seen)
            raise AssertionError("a resume from before the crash has lifted its latch")
        await self._told_of_the_crash()
