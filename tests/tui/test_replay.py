import codecs

import pytest

from roboarc_tui.replay_app import ReplayDashboard
from tests.helpers.support import ROOT, call
from tests.tui.pilot import on_asyncio, operate

TRACE = ROOT / "tests/stored/v2/trace.jsonl"


@on_asyncio
async def test_a_trace_is_stepped_searched_for_failures_and_played():
    async with operate(ReplayDashboard(TRACE), (160, 40)) as operator:
        assert "RUNNING" in await operator.see("‖ paused")
        await operator.press("right", "right", "left")
        assert operator.app.model.events == 2
        await operator.press("n")
        assert "NOT confirmed" not in await operator.see("capability_failed: mock failure")
        await operator.press("plus", "plus", "plus", "space")
        assert "stop NOT confirmed: arm" in await operator.see("■ ended")


@on_asyncio
async def test_a_trace_that_was_cut_short_and_saved_on_windows_has_an_unknown_end(tmp_path):
    (path := tmp_path / "cut.jsonl").write_bytes(
        codecs.BOM_UTF8 + TRACE.read_bytes()[:-30].replace(b"\n", b"\r\n\r\n")
    )
    async with operate(ReplayDashboard(path)) as operator:
        await operator.see("last line is incomplete")
        await operator.press(*["plus"] * 6, "space")
        await operator.see("outcome UNKNOWN")


@pytest.mark.parametrize(("text", "cause"), [("", "is empty"), ("{}\n", "line 1 is not a trace")])
def test_a_file_that_is_no_trace_is_refused(tmp_path, text, cause):
    (tmp_path / "t.jsonl").write_text(text)
    refused = call("tui", "--replay", tmp_path / "t.jsonl")
    assert (refused.exit_code, cause in refused.stderr) == (2, True)
