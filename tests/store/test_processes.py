"""Real hosts, on a robot in another process."""

import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.helpers.served import environment, serve_process
from tests.helpers.support import call, wait_until
from tests.helpers.wired_robot import COMMAND, job, wired_robot
from tests.helpers.workflows import save
from tests.soak.soak_kills import SERVE, soak

# SIGUSR1 blocks its Trio thread, and no other, for two seconds.
BLOCKABLE = (
    sys.executable,
    "-c",
    "import signal, time; from roboarc.cli import main;"
    "signal.signal(signal.SIGUSR1, lambda *_: time.sleep(2)); main()",
    "serve",
)


def test_a_few_kills_lose_nothing_and_repeat_nothing():
    assert soak(kills=3, seed=1)["motions"] > 0


def test_a_second_process_never_drives_a_robot_that_is_latched_or_was_left_moving(
    tmp_path, state_folder
):
    path = save(tmp_path, job("second", ("base", 0))["workflow"])

    def run():
        command = [*COMMAND, "run", path]
        return subprocess.run(command, env=environment(**env), capture_output=True, text=True)

    with wired_robot() as (env, motions):
        with serve_process(command=SERVE, env=env) as host:
            host.start(job("first", ("base", 60)))
            queued = host.http.post("/runs", json=job("next", ("base", 0))).json()["run_id"]
            wait_until(lambda: motions)
            beside = run()
        after = run()
    (store,) = state_folder.rglob("*.db")
    assert beside.returncode == after.returncode == 2
    assert f"--connect {host.url}" in beside.stderr
    assert f"roboarc resume --store {store}" in after.stderr
    assert [motion.job for motion in motions] == ["first"]
    assert f"paused  {queued}" in call("runs", "--store", store).stdout


def test_a_crash_under_one_store_is_not_hidden_by_naming_another(tmp_path, store):
    def run():
        command = [*COMMAND, "run", save(tmp_path, job("second", ("base", 0))["workflow"])]
        return subprocess.run(command, env=environment(**env), capture_output=True, text=True)

    with wired_robot() as (env, motions):
        with serve_process("--store", store, command=SERVE, env=env) as host:
            host.start(job("first", ("base", 60)))
            wait_until(lambda: motions)
        refused = run()
        assert (refused.returncode, f"--store {store}" in refused.stderr) == (2, True)
        call("release", "base", "--store", store)
        assert (run().returncode, len(motions)) == (2, 1)
        call("resume", "--store", store)
        assert (run().returncode, len(motions)) == (0, 2)


def test_of_two_hosts_that_start_at_once_one_is_refused(store):
    with ExitStack() as stack:
        hosts = []
        for _ in range(2):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            command = [*SERVE, "--port=0", f"--store={store}"]
            host = subprocess.Popen(command, env=environment(ROBOT_PORT="1"), **pipes)
            hosts.append(stack.enter_context(host))
            stack.callback(host.kill)
        urls = [host.stdout.readline().strip() for host in hosts]
        (url,) = filter(None, urls)
        refused = hosts[urls.index("")]
        assert refused.wait() == 2
        assert f"in use by the host at {url}" in refused.stderr.read()


def test_systemd_hears_of_readiness_and_is_fed_only_while_the_loop_turns():
    def heard_until(word):
        while systemd.recv(100) != word:
            pass

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(60)
        address = "@" + systemd.getsockname()[1:].decode()
        env = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "1000000"}
        with serve_process(command=BLOCKABLE, env=env) as host:
            heard_until(b"READY=1")
            heard_until(b"WATCHDOG=1")
            host.process.send_signal(signal.SIGUSR1)
            systemd.settimeout(1)
            with pytest.raises(TimeoutError):
                wait_until(lambda: not systemd.recv(100), patience_s=10)
            systemd.settimeout(60)
            heard_until(b"WATCHDOG=1")
            host.process.terminate()
            heard_until(b"STOPPING=1")
