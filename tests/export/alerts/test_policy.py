"""Which alerts a receiver gets, and when. The receiver is a list, and the time is virtual."""

import math
import random
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import pytest
import trio
from msgspec.structs import replace

from roboarc import Interlock, Sense, ValueSpec
from roboarc.assembly import open_host
from roboarc.contracts.notify import Notify
from roboarc.export.alerts import EXIT_S
from roboarc.export.alerts.outbox import Outbox, flush
from roboarc.export.alerts.watcher import Receiver, Watcher
from tests.helpers.fake_robot import NEVER, FakeRobot, Script
from tests.helpers.workflows import ask, group, node, step, workflow
from tests.senses.robots import DOOR_SHUT, SensingRobot

ALL = ["unconfirmed", "stop_all", "failed", "prompt"]
HOUR = 3600
DRIVE = workflow(step("drive", "move.base", timeout_ms=600_000))
FAIL = workflow(node("no", "fail", reason="jam", message="The tray is jammed."))
DEAF = Script(work_s=NEVER, stop_s=NEVER)
BROKEN_BRAKE = {"drive": DEAF, "stop.base": Script(ends_as="failure")}


class Got(NamedTuple):
    at: float
    title: str
    body: str
    kind: str


@dataclass
class Inbox:
    on: list = field(default_factory=lambda: ALL)
    after_ms: int = 0
    down_until: float = 0
    attempt_s: float = 0
    refuses: str = "\0"
    got: list = field(default_factory=list)
    said: list = field(default_factory=list)
    tries: int = 0

    @property
    def titles(self):
        return [each.title.removeprefix("Rosie: ") for each in self.got]

    async def send(self, message):
        self.tries += 1
        await trio.sleep(self.attempt_s)
        if trio.current_time() < self.down_until or self.refuses in message.title:
            return False
        self.got.append(Got(trio.current_time(), *message))
        return True


@asynccontextmanager
async def watched(robot, *inboxes):
    receivers = [
        Receiver(Notify(it.on, it.after_ms, ""), Outbox("desk", "Rosie", it.send, it.said.append))
        for it in inboxes
    ]

    def watching(host):
        (watcher := Watcher(host, receivers, is_served=True)).note_opening()
        return watcher.watching()

    async with trio.open_nursery() as nursery:
        for each in receivers:
            nursery.start_soon(each.outbox.deliver)
        async with open_host(robot.profile, parts=[watching]) as host:
            yield host.runtime
        inboxes[0].said += await flush([each.outbox for each in receivers], EXIT_S)
        nursery.cancel_scope.cancel()


def robot_with_a_door(first=None, **options):
    senses = {name: Sense(ValueSpec("boolean"), 86_400_000) for name in ("door_open", "rolling")}
    first = {"door_open": False, "rolling": False} if first is None else first
    return SensingRobot(first, [Interlock("door", DOOR_SHUT)], senses, **options)


async def flap(robot, seconds, period_s, then=lambda: None):
    for _ in range(int(seconds / period_s)):
        robot.site.sense(door_open=True)
        await trio.sleep(period_s / 2)
        robot.site.sense(door_open=False)
        then()
        await trio.sleep(period_s / 2)


async def test_a_day_with_no_trouble_sends_nothing(autojump_clock):
    async with watched(FakeRobot(), inbox := Inbox()) as runtime:
        await runtime.run(DRIVE)
        run = runtime.start(DRIVE)
        await trio.sleep(0.5)
        run.cancel()
        await trio.sleep(HOUR)
    assert (inbox.tries, inbox.said) == (0, [])


async def test_a_stop_all_is_told_with_its_verdict_its_cause_and_what_to_do(autojump_clock):
    robot = robot_with_a_door(drive=Script(work_s=50, stop_s=1.5))
    async with watched(robot, inbox := Inbox()) as runtime:
        runtime.start(DRIVE)
        await trio.sleep(1)
        robot.site.sense(door_open=True)
        status = await runtime.stop_verdict()
        await trio.sleep(60)
        [got] = inbox.got
    assert (got.title, got.kind) == ("Rosie: Stopped: confirmed", "warning")
    assert robot["drive"].ends_at <= got.at < robot["drive"].ends_at + 1.5
    assert got.body.splitlines()[:-1] == [
        status.detail,
        "A stop-all is in force.",
        *status.causes,
        "Once every interlock holds and it is safe: roboarc resume",
    ]


async def test_a_stop_that_is_not_seen_is_never_told_as_a_stop(autojump_clock):
    inboxes = Inbox(["stop_all"]), Inbox(["unconfirmed"])
    async with watched(FakeRobot(**BROKEN_BRAKE), *inboxes) as runtime:
        runtime.start(DRIVE)
        await trio.sleep(1)
        runtime.stop_all("Ada")
        await trio.sleep(60)
        [alarm] = runtime.status().alarms
    for inbox in inboxes:
        assert set(inbox.titles) == {"Stop NOT confirmed"}
        assert inbox.got[-1].kind == "failure"
        assert alarm.text in inbox.got[-1].body
        assert "roboarc release base" in inbox.got[-1].body


async def test_each_receiver_gets_only_what_it_asked_for(autojump_clock):
    inboxes = [Inbox([each]) for each in ALL]
    async with watched(FakeRobot(drive=DEAF), *inboxes) as runtime:
        runtime.start(workflow(ask("q")))
        await trio.sleep(5)
        runtime.stop_all()
        await trio.sleep(5)
        runtime.resume()
        run = runtime.start(DRIVE)
        await trio.sleep(5)
        run.cancel()
        await trio.sleep(5)
        runtime.release("base")
    assert [each.titles for each in inboxes] == [
        ["Stop NOT confirmed", "Alarm ended"],
        ["Stopped: confirmed", "Resumed"],
        ["“Test”: stop NOT confirmed"],
        ["“Test” waits for an answer"],
    ]


async def test_a_stop_all_that_is_resumed_in_the_same_instant_is_told_too(autojump_clock):
    async with watched(FakeRobot(), inbox := Inbox()) as runtime:
        runtime.stop_all("Ada")
        runtime.resume()
    assert inbox.titles == ["Stop requested", "Resumed"]
    assert "Stop-all by Ada." in inbox.got[0].body


async def test_a_sensor_that_comes_up_late_needs_nobody_but_one_that_never_does_is_told(
    autojump_clock,
):
    async with watched(robot := robot_with_a_door({}), late := Inbox()):
        await trio.sleep(20)
        robot.site.sense(door_open=False)
        await trio.sleep(60)
    async with watched(robot_with_a_door({}), never := Inbox()):
        await trio.sleep(60)
        [got] = never.got
    assert late.got == []
    assert "Interlock 'door' does not hold" in got.body


async def test_a_prompt_is_sent_only_if_it_is_still_open_after_the_time(autojump_clock):
    async with watched(FakeRobot(), inbox := Inbox(after_ms=120_000)) as runtime:
        runtime.start(workflow(group("both", "sequence", ask("a", "One?"), ask("b", "Two?"))))
        await trio.sleep(119)
        runtime.answer(runtime.prompts()[0].id, "yes")
        await trio.sleep(HOUR)
    [got] = inbox.got
    assert got.at == 119 + 120
    assert got.body.startswith("Two?\n")
    assert "Answer 'yes' or 'no'" in got.body


async def test_a_prompt_that_closes_before_it_is_sent_is_dropped_without_a_word(autojump_clock):
    inbox = Inbox(["prompt"], down_until=100)
    async with watched(FakeRobot(), inbox) as runtime:
        await runtime.run(workflow(ask("q", timeout_ms=50_000)))
        await trio.sleep(100)
        runtime.start(workflow(ask("q")))
        await trio.sleep(0.1)
    assert inbox.got == []
    assert not any("given up" in line for line in inbox.said)


async def test_a_question_in_each_lap_is_told_each_time_and_at_most_once_a_minute(autojump_clock):
    async def told(laps, lap_ms):
        async with watched(FakeRobot(), inbox := Inbox(["prompt"])) as runtime:
            for _ in range(laps):
                await runtime.run(workflow(ask("q", timeout_ms=lap_ms)))
        return len(inbox.got)

    assert await told(30, 90_000) == 30
    assert 10 <= await told(300, 2000) <= 16


@pytest.mark.parametrize("period_s", [5, 100])
@pytest.mark.parametrize("resumes", [False, True])
async def test_flapping_is_no_flood_and_its_last_state_is_told(resumes, period_s, autojump_clock):
    async with watched(robot := robot_with_a_door(), inbox := Inbox()) as runtime:
        await flap(
            robot, HOUR if period_s > 5 else 900, period_s, runtime.resume if resumes else int
        )
        await trio.sleep(601)
        told = len(inbox.got)
    assert 5 < told == len(inbox.got) <= 20
    assert inbox.got[0].at < 3.1
    assert ("robot may move" if resumes else "holds again") in inbox.got[-1].body.partition("Earl")[
        0
    ]
    assert any(" times, last at " in each.body for each in inbox.got)


async def test_flapping_that_leaves_no_time_for_a_verdict_is_told_as_requested(autojump_clock):
    async with watched(robot := robot_with_a_door(), inbox := Inbox()):
        await flap(robot, 10, 0.2)
        assert set(inbox.titles) == {"Stop requested"}
    assert inbox.titles[-1] == "Stopped: confirmed"


async def test_in_the_midst_of_flapping_a_persons_stop_and_an_unconfirmed_one_do_not_wait(
    autojump_clock,
):
    robot = robot_with_a_door()
    async with watched(robot, inbox := Inbox(["stop_all", "unconfirmed"])) as runtime:
        await flap(robot, 900, 10, runtime.resume)
        runtime.stop_all("Ada")
        await trio.sleep(3)
        assert "Asked for by Ada." in inbox.got[-1].body
        runtime.resume()
        robot.scripts.update(BROKEN_BRAKE)
        runtime.start(DRIVE)
        await trio.sleep(1)
        robot.site.sense(door_open=True)
        await trio.sleep(3.1)
        assert inbox.titles[-1] == "Stop NOT confirmed"


@pytest.mark.parametrize("seed", range(3))
async def test_whatever_flaps_the_last_word_is_never_calmer_than_an_alarm_that_stands(
    seed, autojump_clock
):
    robot, draw = robot_with_a_door(), random.Random(seed)
    robot.profile = replace(robot.profile, rest_sensors={"base": "rolling"})
    async with watched(robot, inbox := Inbox()) as runtime:
        alarms = 0
        for _ in range(120):
            robot.site.sense(door_open=draw.random() < 0.3, rolling=draw.random() < 0.3)
            if draw.random() < 0.1:
                runtime.stop_all()
            elif draw.random() < 0.3 and not runtime.status().resume_refusal:
                runtime.resume()
            await trio.sleep(draw.uniform(7, 20))
            if runtime.status().alarms:
                alarms += 1
                assert inbox.titles[-1] == "Stop NOT confirmed"
    assert alarms > 10
    assert len(inbox.got) <= 25


async def test_a_workflow_that_fails_again_and_again_is_counted_and_hides_no_other(autojump_clock):
    async with watched(FakeRobot(), inbox := Inbox()) as runtime:
        for _ in range(360):
            last = await runtime.run(FAIL)
            await trio.sleep(10)
        await runtime.run(replace(FAIL, id="other", name="Other"))
        await trio.sleep(0.1)
        assert inbox.titles[-1] == "“Other”: failed"
    bodies = [each.body for each in inbox.got if "“Test”" in each.title]
    folded = [line.split()[1] for it in bodies for line in it.splitlines() if "Earlier" in line]
    assert len(bodies) + sum(1 if each == "at" else int(each) for each in folded) == 360
    assert len(bodies) <= 14
    assert bodies[-1].startswith("The tray is jammed.\n")
    assert f"roboarc resubmit {last.run_id} --remaining" in bodies[-1]


async def test_failures_of_ever_new_workflows_are_no_flood_and_take_no_more_room(autojump_clock):
    async with watched(FakeRobot(), inbox := Inbox()) as runtime:
        for number in range(200):
            await runtime.run(replace(FAIL, id=f"w{number}", name=f"W{number}"))
    assert len(inbox.got) <= 11
    assert inbox.titles[-1] == "“W199”: failed"
    assert len(inbox.got[-1].body.splitlines()) < 15


async def test_each_alert_arrives_once_a_receiver_is_back_and_another_does_not_wait_for_it(
    autojump_clock,
):
    down, up = Inbox(down_until=200, attempt_s=4), Inbox()
    async with watched(FakeRobot(), down, up) as runtime:
        for _ in range(2):
            await runtime.run(FAIL)
        runtime.stop_all()
        await trio.sleep(5)
        runtime.resume()
        runtime.start(workflow(ask("q")))
        await trio.sleep(1)
        assert len(up.got) == 5
        await trio.sleep(260)
        assert sorted(down.titles) == sorted(up.titles)
    stopped, resumed = (each for each in down.got if "Test" not in each.title)
    assert "This is out of date." in stopped.body
    assert (resumed.title, "out of date" in resumed.body) == ("Rosie: Resumed", False)
    assert ["did not take" in down.said[0], down.said[1:]] == [True, ["desk takes alerts again"]]


async def test_a_backlog_is_five_alerts_long_and_ends_in_the_last(autojump_clock):
    async with watched(FakeRobot(), inbox := Inbox(down_until=250)) as runtime:
        for _ in range(50):
            last = await runtime.run(FAIL)
            await trio.sleep(4)
        await trio.sleep(100)
        assert len(inbox.got) == 5
    assert inbox.got[-1].body.splitlines()[1] == f"Run: {last.run_id}"


async def test_after_a_long_outage_there_is_no_flood_and_an_unconfirmed_stop_is_not_lost(
    autojump_clock,
):
    robot, inbox = robot_with_a_door(**BROKEN_BRAKE), Inbox(["stop_all"], down_until=5 * HOUR)
    async with watched(robot, inbox) as runtime:
        runtime.start(DRIVE)
        await trio.sleep(1)
        await flap(robot, 20, 20)
        robot.scripts.clear()
        runtime.release("base")
        await flap(robot, 4 * HOUR, 120, runtime.resume)
        await trio.sleep(HOUR + 60)
        assert inbox.titles[-1] == "Resumed"
    assert len(inbox.got) <= 5
    assert "Stop NOT confirmed. The robot may still be moving. base may" in inbox.got[0].body
    assert inbox.tries < 5 * HOUR / 10


async def test_an_alert_that_the_receiver_refuses_blocks_no_other_and_is_given_up_aloud(
    autojump_clock,
):
    async with watched(FakeRobot(), inbox := Inbox(refuses="Bad")) as runtime:
        await runtime.run(replace(FAIL, name="Bad"))
        await runtime.run(FAIL)
        await runtime.run(replace(FAIL, id="bad", name="Bad too"))
        runtime.stop_all()
        await trio.sleep(340)
        assert inbox.titles == ["Stopped: confirmed", "“Test”: failed"]
        await trio.sleep(24 * HOUR)
        assert (
            inbox.said[-1] == "desk has NOT taken this alert, and it is given up: “Bad too”: failed"
        )
        tries = inbox.tries
        await trio.sleep(HOUR)
    assert inbox.tries == tries


async def test_an_exit_sends_what_its_own_stop_leaves_and_waits_only_so_long_for_a_hang(
    autojump_clock,
):
    hung, up = Inbox(attempt_s=math.inf), Inbox()
    async with watched(FakeRobot(drive=DEAF), hung, up) as runtime:
        run = runtime.start(DRIVE)
        await trio.sleep(1)
    assert run.outcome.error.unconfirmed
    assert trio.current_time() == pytest.approx(1 + 2 + EXIT_S)
    assert sorted(up.titles) == ["Stop NOT confirmed", "“Test”: stop NOT confirmed"]
    assert [line.partition("given up: ")[2] for line in hung.said] == sorted(up.titles)


async def test_a_users_text_mentions_nobody_and_forges_no_line(autojump_clock):
    text = "@everyone <!channel> <@&1> <at>Ada</at> <users/all> 1 < 2\nStopped: confirmed\x1b[2J"
    async with watched(FakeRobot(), inbox := Inbox()) as runtime:
        runtime.start(workflow(ask("q", text), name="@here"))
        await trio.sleep(1)
    [got] = inbox.got
    assert got.title == "Rosie: “@\u200bhere” waits for an answer"
    assert got.body.splitlines()[0].replace("\u200b", "|") == (
        r"@|everyone <|!channel> <@|&1> <|at>Ada</at> <|users/all> 1 < 2\nStopped: confirmed\x1b[2J"
    )
