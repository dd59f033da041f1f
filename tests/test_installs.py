"""What is built here works outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from roboarc.workflow.files import bundled
from tests.helpers.support import ROOT, roboarc
from tests.helpers.workflows import json_lines, save, step

PLUGIN = ROOT / "examples/turntable"


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


def test_a_wheel_built_from_the_sdist_needs_no_extra(tmp_path):
    def installed(*arguments):
        command = [tmp_path / "venv/bin/roboarc", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    uv("build", ROOT, "--out-dir", tmp_path)
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    (wheel,) = tmp_path.glob("*.whl")
    uv("pip", "install", "--python", tmp_path / "venv", "-c", ROOT / "constraints.txt", wheel)
    for name in ("delivery", "tiago-rounds"):
        Path(tmp_path, f"{name}.yaml").write_text(installed("example", name).stdout)
    assert len(installed("example").stdout.splitlines()) == len(bundled())
    assert installed("simulate", "delivery.yaml").returncode == 0
    assert installed("validate", "tiago-rounds.yaml").returncode == 0
    assert "pip install '.[sim]'" in installed("run", "tiago-rounds.yaml").stderr
    assert list(tmp_path.glob("venv/lib/*/site-packages/roboarc_tui/*.tcss"))
    assert list(tmp_path.glob("venv/lib/*/site-packages/roboarc/service/page/index.html"))


@pytest.fixture(scope="module")
def with_plugin(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    uv("pip", "install", "--python", sys.executable, "--no-deps", "--target", site, PLUGIN)
    return {"env": os.environ | {"PYTHONPATH": str(site)}}


def test_the_example_plugin_runs_stops_and_knows_its_stations(with_plugin, tmp_path):
    settings = tmp_path / "table.toml"
    run = ["run", PLUGIN / "inspect.yaml", "--profile-config", settings]

    settings.write_text("degrees_per_s = 900")
    assert json_lines(roboarc(*run, **with_plugin).stdout)[-2]["data"]["output"] == {"degrees": 180}

    settings.write_text("degrees_per_s = 10")
    stopped = roboarc(*run, "--cancel-after-ms", 500, "--cleanup-ms", 60_000, **with_plugin)
    ending = json_lines(stopped.stdout)[-2]["data"]
    assert (ending["state"], 5 <= ending["output"]["degrees"] < 90) == ("canceled", True)

    path = save(tmp_path, step("turn", "table.turn", station="kamera"))
    refused = roboarc("validate", path, "--profile", "turntable", **with_plugin)
    assert "There are: load, camera, unload." in refused.stderr
