import subprocess
import sys
from array import array

from tests.helpers.engine_process import engine_process
from tests.helpers.support import ROOT, wait_until


def test_the_loudness_example_is_heard_and_its_reading_expires(tmp_path, no_broker):
    half_scale = array("h", [2**14, -(2**14)] * 800).tobytes()
    with engine_process(tmp_path) as engine:
        command = [sys.executable, ROOT / "examples/perception/loudness.py", engine.url]
        subprocess.run(command, input=half_scale, env=engine.env, check=True)
        wait_until(lambda: any(block["rms"] == 0.5 for block in engine.blocks("sense")))
        wait_until(lambda: engine.blocks("sense")[-1]["rms"] is None)
