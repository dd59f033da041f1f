import signal
import subprocess

import pytest

from tests.helpers.support import ROBOARC, require_reachy2_sdk


@pytest.fixture
def endpoint():
    """An endpoint in this process, so that a test can read its MuJoCo state."""
    require_reachy2_sdk()
    from roboarc_profiles.reachy2.endpoint.server import open_endpoint

    with open_endpoint(0) as endpoint:
        with endpoint.world.up_to_date():
            for arm in endpoint.world.arms.values():
                arm.turn_on()  # The SDK takes a second to do so.
        yield endpoint


@pytest.fixture
def start_sim():
    """A function that starts `roboarc sim reachy2`, and returns its process and its port."""
    require_reachy2_sdk()
    processes = []

    def start(port=0):
        command = [ROBOARC, "sim", "reachy2", "--port", str(port)]
        processes.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return process, int(process.stdout.readline().rpartition(":")[2])

    yield start
    for process in processes:
        process.send_signal(signal.SIGKILL)
        process.communicate()
