import subprocess
import sys

from tests.helpers.served import environment
from tests.helpers.support import ROOT, require_module, require_program

DEMO = [sys.executable, ROOT / "examples/fleet/demo.py"]


def run_demo(**variables):
    env = environment(**variables)
    return subprocess.run(DEMO, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def test_three_robots_share_the_deliveries():
    require_program("temporal")
    require_module("temporalio")
    require_module("mujoco")
    done = run_demo()
    missions = [line.split()[-2:] for line in done.stdout.splitlines() if " deliver-" in line]
    assert [state for state, _ in missions] == ["succeeded"] * 6, done.stdout + done.stderr
    assert len({robot for _, robot in missions}) > 1


def test_without_temporal_it_says_how_to_get_it():
    done = run_demo(PATH="")
    assert (done.returncode, "temporalio-cli" in done.stderr) == (1, True)
