import json
import os
import signal
import subprocess

import psutil
import pytest

from roboarc.contracts.base import encode
from tests.helpers.support import ROBOARC, ROOT, free_port, require_reachy2_sdk, roboarc
from tests.profiles.robots import arm_step

require_reachy2_sdk()

WAVE = ROOT / "examples/workflows/reachy-wave.yaml"


def environment(port):
    inherited = {name: value for name, value in os.environ.items() if name != "REACHY_HOST"}
    return {**inherited, "REACHY_PORT": str(port)}


@pytest.fixture
def moving_run(tmp_path):
    """`roboarc run` in mid-motion, in a process group of its own, and its child endpoint."""
    path = tmp_path / "slow.json"
    path.write_bytes(encode(arm_step("goto", "left", [-90, 0, 0, 0, 0, 0, 0], 10_000)))
    with subprocess.Popen(
        [ROBOARC, "run", path, "--profile", "reachy2-sim", "--cleanup-ms", "30000"],
        env=environment(free_port()),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as host:
        next(line for line in host.stdout if "capability.progress" in line)
        [child] = psutil.Process(host.pid).children()
        yield host, child
        host.kill()


def test_the_child_endpoint_is_announced_survives_ctrl_c_and_ends_with_the_run(moving_run):
    host, child = moving_run
    os.killpg(host.pid, signal.SIGINT)
    assert json.loads(host.stdout.readlines()[-1])["data"]["state"] == "canceled"
    assert "a simulated Reachy 2 was started at 127.0.0.1:" in host.stderr.read()
    assert host.wait(60) == 1
    assert not child.is_running()


def test_the_child_endpoint_ends_when_its_parent_is_killed(moving_run):
    host, _ = moving_run
    host.kill()
    # The child shares the parent's stderr, so this returns only once both have gone.
    assert "Traceback" not in host.stderr.read()


def test_an_endpoint_that_already_listens_is_used(endpoint):
    done = roboarc("run", WAVE, env=environment(endpoint.port))
    assert (done.returncode, done.stderr) == (0, "")
    assert endpoint.world.arms["right"].position[1] == pytest.approx(0.1745, abs=0.01)


@pytest.mark.parametrize("port", ["grpc", "0", "65536"])
def test_a_bad_port_is_named(port):
    done = roboarc("run", WAVE, env=environment(port))
    assert done.returncode == 2
    assert f"REACHY_PORT is '{port}'" in done.stderr
