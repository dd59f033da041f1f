import math
from contextlib import asynccontextmanager

import trio

from roboarc.agent.attention import MAX_CHAINED_TURNS, MAX_CUES, OwnActions, live_turns
from roboarc.agent.cues import Block


class Scene:
    def __init__(self):
        self.own = OwnActions()
        self.reports = []
        self.feed, self.blocks = trio.open_memory_channel(math.inf)

    async def happen(self, *blocks):
        for block in blocks:
            self.feed.send_nowait(block)
        await trio.sleep(1)


@asynccontextmanager
async def attending():
    scene = Scene()
    async with live_turns(scene.blocks, scene.own, scene.reports.append) as turns:
        yield scene, turns


def saw(name):
    return Block("sense", face=name)


def fired(rule):
    return Block("rule", action="fire", rule=rule)


def admitted(**detail):
    return Block("motion", action="admit", behavior="nod", detail=detail)


async def test_cues_that_arrive_during_a_turn_are_merged_into_the_next(autojump_clock):
    async with attending() as (scene, turns):
        await scene.happen(saw("Ada"))
        assert await anext(turns) == ["saw Ada"]
        await scene.happen(saw("Bob"), saw("Cy"), saw("Bob"))
        scene.feed.close()
        assert [cues async for cues in turns] == [["saw Cy", "saw Bob"]]


async def test_a_flood_keeps_the_newest_cues_and_what_was_sensed(autojump_clock):
    async with attending() as (scene, turns):
        await scene.happen(saw("Ada"))
        await anext(turns)
        await scene.happen(saw("Bob"), *(fired(str(number)) for number in range(100)))
        cues = await anext(turns)
    assert (len(cues), cues[0], cues[-1]) == (MAX_CUES, "saw Bob", "a behavior rule fired (99)")
    assert scene.reports == [f"dropped {101 - MAX_CUES} cues, to keep the newest {MAX_CUES}"]


async def test_the_echo_of_its_own_action_makes_no_turn_but_anothers_does(autojump_clock):
    async with attending() as (scene, turns):
        await scene.happen(saw("Ada"))
        await anext(turns)
        await scene.happen(admitted(id="intent:run:nod:1"), admitted(id="i", holder="run-1/step"))
        scene.own.add("intent:run:nod:")
        scene.own.add("run-1")
        await scene.happen(saw("Bob"))
        assert await anext(turns) == ["saw Bob"]
        await scene.happen(admitted(id="rule:hear:1"))
        assert await anext(turns) == ["started moving: nod"]


async def test_a_loop_by_way_of_a_rule_ends_until_something_is_sensed(autojump_clock):
    taken = []
    async with attending() as (scene, turns), trio.open_nursery() as nursery:

        async def act_on_everything():
            async for cues in turns:
                taken.append(cues)
                scene.own.add()
                await scene.happen(fired("when-moving"))

        nursery.start_soon(act_on_everything)
        for chains, name in enumerate(["Ada", "Bob"], 1):
            await scene.happen(saw(name))
            await trio.sleep(100)
            assert len(taken) == chains * MAX_CHAINED_TURNS
        scene.feed.close()
    assert len(scene.reports) == 2
