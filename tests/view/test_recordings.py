"""What Rerun's messages and a video's captions say of a run that makes way."""

import pytest
import trio
from msgspec.structs import replace

from roboarc.contracts.events import record_of
from tests.helpers.porter import Porter, errand, round_of
from tests.helpers.support import require_module
from tests.helpers.workflows import events_of


@pytest.fixture
async def records():
    """The trace of a round that is away from second 5.5 to second 15.5.

    Each test must ask for the virtual clock itself.
    """
    async with Porter().open() as runtime:
        run = runtime.start(round_of())
        await trio.sleep(5)
        runtime.start(errand())
        return [record_of(event) for event in await events_of(run)]


async def test_rerun_does_not_call_cancelled_what_will_be_done_again(
    records, tmp_path, autojump_clock
):
    require_module("rerun")
    from rerun.chunk import RrdReader

    from roboarc.export.rerun import write_rerun

    write_rerun(records, tmp_path / "run.rrd")
    chunks = (
        it for it in RrdReader(tmp_path / "run.rrd").stream() if it.entity_path == "/messages"
    )
    said = [text for it in chunks for (text,) in it.to_record_batch()["TextLog:text"].to_pylist()]
    assert "drive: set aside until the run comes back" in said
    assert "the run: comes back: its turn has come" in said
    assert not [text for text in said if "canceled" in text]


async def test_a_video_has_no_step_at_work_while_the_run_is_away(records, autojump_clock):
    require_module("mujoco")
    from roboarc.export.video.timeline import Timeline

    timeline = Timeline([*records, replace(records[-1], kind="robot.bodies", data={"bodies": {}})])
    moments = [timeline.moment(second) for second in (5.2, 10, 16)]
    assert [(it.look.word, [step.look.word for step in it.steps.values()]) for it in moments] == [
        ("making way", ["making way"]),
        ("made way", []),
        ("running", ["running"]),
    ]
