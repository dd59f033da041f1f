import trio

import roboarc
from tests.helpers.workflows import events_of, fold, group, node, sequence, step, wait, workflow


def outline(view):
    return [(depth, each.id, each.status.state) for depth, each in view.root.walk()]


async def test_a_new_lap_forgets_the_last(autojump_clock):
    lap = sequence(wait("first", 1000), wait("second", 1000))
    async with roboarc.open_runtime() as runtime:
        run = runtime.start(workflow(node("loop", "repeat", count=2, child=lap)))
        await trio.sleep(2.5)
        seen = run.last_seq
        view = fold((await events_of(run))[:seen])
    assert outline(view)[2:] == [(2, "first", "running"), (2, "second", "pending")]
    assert view.nodes["first"].status.started.laps == {"loop": 2}


async def test_a_trace_without_its_workflow_still_gives_the_tree(autojump_clock):
    root = sequence(group("inner", "sequence", wait("a", 1)), step("b", "demo.fail"), wait("c", 1))
    async with roboarc.open_runtime() as runtime:
        events = await events_of(runtime.start(workflow(root, version=1)))
    whole = outline(fold(events))
    del events[0].data["workflow"]
    assert whole[-1] == (1, "c", "pending")
    assert outline(fold(events)) == whole[:-1]
