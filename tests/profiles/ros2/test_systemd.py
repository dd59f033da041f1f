"""The example units, under a real systemd: a user's manager, in a cgroup and a /run of its own."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from tests.helpers.served import environment
from tests.helpers.support import ROBOARC, ROOT, free_port, require_program, wait_until
from tests.helpers.workflows import one_step_json
from tests.profiles.ros2.graph import has_stopped, is_driving

UNITS = ["roboarc-ros2.service", "roboarc.service"]
START_MANAGER = """
mount -t tmpfs tmpfs /run && mount -t cgroup2 none /sys/fs/cgroup &&
mkdir -p /run/systemd/system /run/user && exec /lib/systemd/systemd --user
"""


@contextmanager
def own_cgroup():
    mounts = [each for each in psutil.disk_partitions(all=True) if each.fstype == "cgroup2"]
    if not mounts or os.geteuid() != 0 or not os.access(mounts[0].mountpoint, os.W_OK):
        pytest.skip("a systemd of its own needs root, and a cgroup2 that it may write")
    (group := Path(mounts[0].mountpoint, f"roboarc-test-{os.getpid()}")).mkdir()

    def is_empty():
        for processes in group.rglob("cgroup.procs"):
            for pid in processes.read_text().split():
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
        return "populated 0" in (group / "cgroup.events").read_text()

    try:
        yield group
    finally:
        wait_until(is_empty)
        for folder, _, _ in os.walk(group, topdown=False):
            Path(folder).rmdir()


class Service:
    def __init__(self, manager, port):
        self._enter = ["nsenter", f"--target={manager.pid}", "--mount", "--cgroup"]
        self.url = f"http://127.0.0.1:{port}/api/v1"

    def systemctl(self, *words):
        command = [*self._enter, "systemctl", "--user", *words, "roboarc"]
        env = environment(XDG_RUNTIME_DIR="/run/user")
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    def show(self, name):
        return self.systemctl("show", "--value", f"--property={name}").stdout.strip()

    def drive(self, stack):
        job = one_step_json("navigation.goto_location", target="far")
        assert httpx.post(f"{self.url}/runs", json=job).status_code == 201
        wait_until(lambda: is_driving(stack))


@contextmanager
def started(unit, stack, folder, setup="", **changes):
    """The unit with this machine's paths, and as this user. `setup` stands for ROS's setup.bash."""
    require_program("systemctl")
    (folder / "setup.bash").write_text(setup)
    (config := folder / "robot.toml").write_text(
        f'python = "{stack.python}"\nconnect_ms = 30000\nnav2.places.far = [15, 0, 0]\n'
        "rest.base_motion.max_age_ms = 30000\n"
    )
    port, text = free_port(), (ROOT / "examples" / unit).read_text()
    for old, new in {
        "--profile mock": "--profile ros2 --profile-config /etc/roboarc/robot.toml",
        "/opt/roboarc/.venv/bin/roboarc serve": f"{ROBOARC} serve --port {port}",
        "/opt/ros/jazzy": folder,
        "/etc/roboarc/robot.toml": config,
        "/var/lib/roboarc": folder,
        "User=robot": f"LimitCORE=0\nStandardError=append:{folder}/stderr\nStandardOutput=null",
        "[Unit]": "[Unit]\nDefaultDependencies=no",
    }.items():
        text = text.replace(old, str(new))
    for key, value in changes.items():
        text = re.sub(f"(?m)^{key}=.*", f"{key}={value}", text)
    (units := folder / "units").mkdir()
    (units / "roboarc.service").write_text(text)
    (units / "default.target").write_text("[Unit]\n")

    env = environment(XDG_RUNTIME_DIR="/run/user", SYSTEMD_UNIT_PATH=units, HOME=folder)
    with own_cgroup() as group:
        enter = f'echo $$ >{group}/cgroup.procs && exec unshare --mount --cgroup sh -c "$0"'
        with subprocess.Popen(["sh", "-c", enter, START_MANAGER], env=env) as manager:
            try:
                service = Service(manager, port)
                wait_until(lambda: psutil.Process(manager.pid).name() == "systemd")
                wait_until(lambda: service.show("LoadState") == "loaded")
                assert service.systemctl("start").returncode == 0, (folder / "stderr").read_text()
                yield service
            finally:
                manager.kill()


@pytest.mark.parametrize(
    ("unit", "how"),
    [(UNITS[0], signal.SIGKILL), (UNITS[0], signal.SIGSTOP), (UNITS[1], signal.SIGKILL)],
)
def test_the_child_outlives_a_dead_or_hung_host_until_the_robot_has_stopped(
    stack, tmp_path, unit, how
):
    with started(unit, stack, tmp_path, Restart="no", WatchdogSec=5) as service:
        stack.do("set", deaf=["navigate_to_pose"], answer_s=600)  # So one cancel is not enough.
        service.drive(stack)
        os.kill(int(service.show("MainPID")), how)
        wait_until(lambda: service.show("MainPID") == "0")
        time.sleep(0.5)
        stack.do("set", deaf=[])
        wait_until(lambda: has_stopped(stack), 10)
        wait_until(lambda: service.show("ActiveState") == "failed")


def test_the_next_host_stops_the_robot_after_a_kill_of_the_whole_service(stack, tmp_path):
    with started(UNITS[0], stack, tmp_path) as service:
        service.drive(stack)
        service.systemctl("kill", "--signal=STOP")
        service.systemctl("kill", "--signal=KILL")
        assert is_driving(stack)
        wait_until(lambda: has_stopped(stack), 25)
        wait_until(lambda: service.show("ActiveState") == "active")
        wait_until(lambda: httpx.get(f"{service.url}/status").json()["verdict"] == "confirmed")


def test_a_stop_of_the_service_reaches_the_hosts_children_only_after_the_host(stack, tmp_path):
    witness = (
        "import os, signal, sys; host = os.getppid();"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]);"
        "signal.sigwait([signal.SIGTERM]); print(os.getppid() == host)"
    )
    setup = f"{sys.executable} -c '{witness}' >{tmp_path}/host-lived &"
    with started(UNITS[0], stack, tmp_path, setup) as service:
        service.drive(stack)
        assert service.systemctl("stop").returncode == 0
        assert has_stopped(stack)
        assert service.show("Result") == "success"
    assert (tmp_path / "host-lived").read_text() == "False\n"
