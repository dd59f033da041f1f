import pytest
import trio

import roboarc
from tests.helpers.workflows import cancel_after, events_of, step, workflow


def demo(name, **args):
    return workflow(step("it", f"demo.{name}", **args), version=1)


@pytest.mark.parametrize(
    ("name", "output", "seconds", "progress"),
    [
        ("instant_success", {"value": "ok"}, 0, []),
        ("staged_action", {"stage": "finished"}, 0.03, ["planning", "executing", "finishing"]),
        ("percent_action", {"percent": 100.0}, 0.02, [0, 25, 50, 75, 100]),
        ("cancellable_action", {"completed": True}, 0.2, []),
        ("uncancellable_action", {"completed": True}, 0.1, []),
        ("move", {"completed": True}, 1, list(range(0, 101, 2))),
    ],
)
async def test_with_its_defaults(name, output, seconds, progress, autojump_clock):
    async with roboarc.open_runtime() as runtime:
        _, _, *reports, finished, _ = await events_of(runtime.start(demo(name)))
        assert trio.current_time() == pytest.approx(seconds)
    assert finished.data["output"] == output
    assert [event.data.get("stage", event.data.get("percent")) for event in reports] == progress


@pytest.mark.parametrize(
    ("name", "state", "stop_s"),
    [
        ("cancellable_action", "canceled", 0.01),
        ("uncancellable_action", "succeeded", 0.045),
        ("move", "canceled", 0.2),
        ("stuck_action", "failed", 2),
    ],
)
async def test_when_cancelled(name, state, stop_s, autojump_clock):
    async with roboarc.open_runtime() as runtime:
        result, took = await cancel_after(0.055, runtime.start(demo(name)))
    assert (result.state, took) == (state, stop_s)
