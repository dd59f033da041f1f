"""A prompt takes one answer, and only while its node waits for it."""

import pytest
import trio

import roboarc
from roboarc.errors import PromptClosed
from tests.helpers.fake_robot import FakeRobot
from tests.helpers.workflows import (
    ask,
    ensure,
    events_of,
    for_each,
    group,
    node,
    step,
    when,
    workflow,
)


def mission(root, **top):
    return workflow(root, **top)


async def the_prompt(runtime):
    await trio.sleep(0.125)
    (prompt,) = runtime.prompts()
    return prompt


async def test_the_first_valid_answer_wins_and_the_trace_says_whose_it_was(autojump_clock):
    async with roboarc.open_runtime() as runtime:
        run = runtime.start(mission(ask("q"), outputs={"said": "q.answer", "by": "q.answered_by"}))
        prompt = await the_prompt(runtime)
        assert prompt == roboarc.Prompt(prompt.id, run.run_id, "q", "Taken?", ["yes", "no"])
        with pytest.raises(roboarc.RoboArcError, match="Did you mean 'yes'"):
            runtime.answer(prompt.id, "Yes")
        runtime.answer(prompt.id, "no", "Ada")
        with pytest.raises(PromptClosed, match="Ada has answered 'no'"):
            runtime.answer(prompt.id, "yes")
        assert (await run.result()).output == {"said": "no", "by": "Ada"}
        (answered,) = [e.data for e in await events_of(run) if e.type == "node.answered"]
    assert answered == {"prompt_id": prompt.id, "answer": "no", "answered_by": "Ada"}


async def test_an_answer_never_reaches_the_next_lap(autojump_clock):
    asking = node("q", "ask", choices=["ok"], timeout_ms=1000, bind={"text": {"template": "{to}?"}})
    lap = group("lap", "fallback", asking, node("skip", "wait", duration_ms=0))
    rooms = {"rooms": {"type": "list", "items": {"type": "string"}, "default": ["a", "b"]}}
    root = for_each("all", "inputs.rooms", "to", lap, "q.answer")
    async with roboarc.open_runtime() as runtime:
        run = runtime.start(mission(root, inputs=rooms, outputs={"said": "all.collected"}))
        first = await the_prompt(runtime)
        await trio.sleep(1)
        with pytest.raises(PromptClosed, match="time ran out"):
            runtime.answer(first.id, "ok")
        second = await the_prompt(runtime)
        runtime.answer(second.id, "ok")
        assert (first.text, second.text) == ("a?", "b?")
        assert (await run.result()).output == {"said": [None, "ok"]}


async def test_with_no_answer_in_time_it_is_timed_out(autojump_clock):
    async with roboarc.open_runtime() as runtime:
        result = await runtime.run(mission(ask("q", timeout_ms=5000)))
        assert (result.state, result.error.code) == ("timed_out", "no_answer")
        assert (trio.current_time(), runtime.prompts()) == (5, [])


async def test_a_cancel_closes_the_prompt_in_the_same_instant(autojump_clock):
    async with roboarc.open_runtime() as runtime:
        run = runtime.start(mission(ask("q")))
        prompt = await the_prompt(runtime)
        run.cancel()
        with pytest.raises(PromptClosed, match="withdrawn"):
            runtime.answer(prompt.id, "yes")
        assert (await run.result()).state == "canceled"


async def test_a_paused_run_takes_an_answer_and_moves_only_once_it_continues(autojump_clock):
    robot = FakeRobot()
    async with robot.open() as runtime:
        root = ensure("e", ask("q", timeout_ms=1000), step("park", "move.base"))
        run = runtime.start(mission(root))
        prompt = await the_prompt(runtime)
        run.pause()
        await trio.sleep(60)
        runtime.answer(prompt.id, "yes")
        await trio.sleep(60)
        assert (run.state, robot.started, runtime.prompts()) == ("paused", [], [])
        run.continue_()
        assert (await run.result()).state == "succeeded"
        assert [event.type for event in await events_of(run)].count("run.paused") == 1


@pytest.mark.parametrize(
    ("choices", "words"),
    [([], "choices"), (["a", "a"], "twice"), ([" "], "blank"), ([1], "choices")],
)
def test_bad_choices_are_refused(choices, words):
    with pytest.raises(roboarc.MalformedWorkflow, match=words):
        mission(ask("q", choices=choices))


async def test_validation_knows_which_answers_there_are():
    test = when("if", "q.answer", "eq", "yse", node("f", "fail", reason="no"))
    async with roboarc.open_runtime() as runtime:
        (issue,) = runtime.validate(mission(group("s", "sequence", ask("q"), test))).issues
    assert "'yes'" in issue.message
