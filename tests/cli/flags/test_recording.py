"""`--rerun`, `--video` and `view`."""

import os
import re
import signal
import subprocess
import sys

import httpx
import psutil
import pytest

from roboarc.workflow.files import bundled
from tests.helpers.support import (
    ROBOARC,
    ROOT,
    call,
    require_library,
    require_module,
    roboarc,
    wait_until,
)
from tests.helpers.workflows import json_lines, save, step

require_module("rerun")
require_module("mujoco")

from PIL import Image, ImageChops  # noqa: E402
from rerun.chunk import RrdReader  # noqa: E402


@pytest.fixture(autouse=True)
def _no_analytics(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "rerun").mkdir()
    subprocess.run([sys.executable, "-m", "rerun_cli", "analytics", "disable"], check=True)


def column(path, entity_end, name):
    """The values of one component, in the order of the event_seq timeline."""
    rows = []
    for chunk in RrdReader(path).stream():
        batch = chunk.to_record_batch()
        if re.search(f"{entity_end}$", str(chunk.entity_path)) and name in batch.schema.names:
            assert "wall_clock" in batch.schema.names
            rows += zip(batch["event_seq"].to_pylist(), batch[name].to_pylist(), strict=True)
    return [value[0] for _, value in sorted(rows)]


def test_a_recording_has_every_record_the_path_and_the_moving_robot(tmp_path):
    path = save(tmp_path, step("go", "navigation.goto_location", target="reception"))
    trace, recording = tmp_path / "t.jsonl", tmp_path / "t.rrd"
    flags = ("--profile", "tiago-sim", "--trace", trace, "--rerun", recording)
    assert roboarc("simulate", path, *flags).returncode == 0
    texts = column(recording, "/events", "TextLog:text")
    assert json_lines("\n".join(texts)) == json_lines(trace.read_text())
    assert column(recording, "^/messages", "TextLog:text") == [
        "the run: started",
        "go: started",
        "go: succeeded",
        "the run: succeeded",
    ]
    assert set(column(recording, "/progress", "SeriesLines:names")) == {"go"}
    step_path = r"^/runs/run-\w+/nodes/go/invocations/inv-\w+"
    assert column(recording, f"{step_path}/progress", "Scalars:scalars")[-1] == 100
    assert column(recording, f"{step_path}/trajectory", "LineStrips3D:strips")[0][-1] == [1, 0, 0]
    poses = column(recording, f"{step_path}/pose", "Points3D:positions")
    places = column(recording, "/bodies/base", "Transform3D:translation")
    for track in (poses, places):
        assert [track[0][0], track[-1][0]] == pytest.approx([0, 1], abs=0.05)


def test_a_video_shows_the_robot_moving(tmp_path):
    require_library("EGL")
    path = save(tmp_path, step("look", "head.look_at", x=1, y=1, z=1))
    assert not roboarc(
        "simulate", path, "--profile=tiago-sim", "--video", tmp_path / "v.gif"
    ).stderr
    with Image.open(tmp_path / "v.gif") as video:
        above_captions = (0, 0, 720, 440)
        first = video.convert("RGB").crop(above_captions)
        video.seek(video.n_frames - 1)
        assert ImageChops.difference(first, video.convert("RGB").crop(above_captions)).getbbox()


@pytest.mark.parametrize(
    ("flag", "name", "cause"),
    [("--rerun", "absent/a.rrd", "cannot write there"), ("--video", "a.mp4", "must end in .gif")],
)
def test_a_file_that_cannot_be_written_is_refused_before_the_run(tmp_path, flag, name, cause):
    refused = call("run", bundled()["mock-demo"], flag, tmp_path / name)
    assert (refused.exit_code, refused.stdout, cause in refused.stderr) == (2, "", True)


def test_view_serves_a_trace_on_loopback_alone_and_leaves_no_viewer_behind():
    def listening():
        sockets = [each for child in children() for each in child.net_connections()]
        return [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]

    command = [ROBOARC, "view", ROOT / "tests/stored/v1/trace.jsonl", "--web"]
    with subprocess.Popen(command, env=os.environ | {"BROWSER": "true"}) as process:
        try:
            children = lambda: psutil.Process(process.pid).children(recursive=True)  # noqa: E731
            wait_until(lambda: len(listening()) >= 2)
            assert {address.ip for address in listening()} == {"127.0.0.1"}
            urls = [f"http://127.0.0.1:{address.port}" for address in listening()]
            assert any("<html" in httpx.get(url, trust_env=False).text for url in urls)
            viewers = children()
        finally:
            process.send_signal(signal.SIGTERM)
    wait_until(lambda: not any(v.is_running() and v.status() != "zombie" for v in viewers))


def test_view_refuses_what_is_no_trace():
    refused = call("view", bundled()["patrol"])
    assert (refused.exit_code, "line 1 is not a trace record" in refused.stderr) == (2, True)
