"""One host to a robot on a machine, and nothing forgotten, whatever the state folder or user."""

import os
import shlex
import shutil
import subprocess
from contextlib import nullcontext

import pytest
from msgspec.structs import replace

import roboarc
from roboarc import RoboArcError, Robot, extend_profile
from roboarc.robot.plugins import load_profile
from tests.helpers.fake_robot import profile_with
from tests.helpers.served import environment, serve_process
from tests.helpers.support import ROOT, call, eventually, require_program, wait_until
from tests.helpers.wired_robot import COMMAND, job, wired_robot
from tests.helpers.workflows import save, step, workflow

PLUGIN = roboarc.Profile(
    id="cart", title="Cart", adapter="cart", capabilities=[], open=lambda _: nullcontext(Robot({}))
)


def bolted_on(base, **options):
    return extend_profile(base, id="more", title="More", open=PLUGIN.open, **options)


async def admits_two_hosts(first, second=None):
    async with roboarc.open_runtime(first):
        try:
            async with roboarc.open_runtime(second or first):
                return True
        except RoboArcError as refusal:
            if f"in use by process {os.getpid()}" not in str(refusal):
                raise
            return False


async def test_a_profile_has_one_host_unless_it_says_that_it_is_simulated(state_folder):
    for simulator in ("mock", "deterministic-simulation", replace(PLUGIN, simulated=True)):
        assert await admits_two_hosts(simulator)
    assert await admits_two_hosts(bolted_on("mock", simulated=True))
    assert not state_folder.exists()

    assert not await admits_two_hosts(PLUGIN)
    assert (state_folder / "roboarc/stores/cart.db").exists()
    assert not await admits_two_hosts(replace(PLUGIN, robot_name=lambda _: None))
    assert not await admits_two_hosts(bolted_on("mock"))
    assert not await admits_two_hosts(PLUGIN, bolted_on(PLUGIN, simulated=True))
    assert not await admits_two_hosts(replace(load_profile("mock"), robot_name=lambda _: "far"))


async def test_robots_with_different_names_have_a_host_each():
    left, right = (replace(PLUGIN, robot_name=lambda _, name=name: name) for name in "lr")
    assert await admits_two_hosts(left, right)


async def test_a_host_in_virtual_time_is_simulated(autojump_clock, state_folder, machine_folder):
    assert await admits_two_hosts(replace(PLUGIN, virtual_time=True, robot_name=lambda _: "real"))
    assert (state_folder.exists(), list(machine_folder.iterdir())) == (False, [])


async def test_the_default_store_of_a_release_is_found(state_folder):
    stores = state_folder / "roboarc/stores"
    async with roboarc.open_runtime(profile_with({}), store=stores / "cart-a%2Fb.db") as runtime:
        runtime.stop_all()
    async with roboarc.open_runtime(replace(PLUGIN, robot_name=lambda _: "a/b")) as runtime:
        assert runtime.resources().stopped


@pytest.mark.parametrize("make", [os.symlink, os.link])
async def test_a_claim_is_never_written_through_a_link(tmp_path, machine_folder, make):
    (other := tmp_path / "other").write_text("kept")
    make(other, machine_folder / "roboarc-cart.host")
    with pytest.raises(RoboArcError, match="cannot claim the robot"):
        await admits_two_hosts(PLUGIN)
    assert other.read_text() == "kept"


async def test_a_host_that_cannot_claim_its_robot_does_not_start(machine_folder):
    machine_folder.rmdir()
    with pytest.raises(RoboArcError, match="missing or read-only"):
        await admits_two_hosts(PLUGIN)


async def test_a_damaged_claim_counts_as_a_crash(machine_folder):
    (machine_folder / "roboarc-cart.host").write_bytes(b'{"store": \xff')
    async with roboarc.open_runtime(PLUGIN) as runtime:
        assert runtime.resources().stopped


@pytest.fixture
def robot():
    with wired_robot() as (env, motions):
        yield env, motions


@pytest.fixture
def run(tmp_path, robot):
    """`roboarc run`, from a shell that has a state folder of its own."""
    path = save(tmp_path, job("second", ("base", 0))["workflow"])
    env = environment(**robot[0], XDG_STATE_HOME=str(tmp_path / "shell"))
    return lambda *before: subprocess.run(
        [*before, *COMMAND, "run", path], env=env, capture_output=True, text=True, cwd=ROOT
    )


def driving(host, motions):
    host.start(job("first", ("base", 60)))
    wait_until(lambda: motions)


def test_another_state_folder_hides_neither_a_host_nor_its_crash(robot, run, state_folder):
    env, motions = robot
    with serve_process(command=(*COMMAND, "serve"), env=env) as host:
        driving(host, motions)
        beside = run()
    assert (beside.returncode, f"--connect {host.url}" in beside.stderr) == (2, True)
    (store,) = state_folder.rglob("*.db")
    after = run()
    assert (after.returncode, f"--store {store}" in after.stderr) == (2, True)
    assert len(motions) == 1
    call("release", "base", "--store", store)
    call("resume", "--store", store)
    assert (run().returncode, len(motions)) == (0, 2)


@pytest.mark.parametrize("stopped", [False, True])
async def test_a_store_that_is_gone_counts_as_a_crash_unless_it_was_left_clear(
    state_folder, stopped
):
    real = replace(load_profile("mock"), simulated=False)
    async with roboarc.open_runtime(real) as runtime:
        if stopped:
            runtime.stop_all()
    shutil.rmtree(state_folder)
    async with roboarc.open_runtime(real) as runtime:
        board = runtime.resources()
    assert board.stopped == stopped
    assert any(each.quarantine for each in board.resources) == stopped


async def test_a_standstill_is_not_left_behind_in_another_store(store):
    real = replace(load_profile("mock"), simulated=False)
    async with roboarc.open_runtime(real, store=store) as runtime:
        run = runtime.start(workflow(step("go", "demo.move", duration_ms=600_000)))
        await eventually(lambda: any(each.owner for each in runtime.resources().resources))
        run.pause()
        await eventually(lambda: runtime.status().standstill)
        run.cancel()
        await run.result()
    with pytest.raises(RoboArcError, match="in another store"):
        await admits_two_hosts(real)
    call("resume", "--store", store)
    async with roboarc.open_runtime(real) as runtime:
        assert runtime.status().standstill is None


def test_a_stop_that_names_no_host_says_which_robot_it_missed(robot, monkeypatch):
    monkeypatch.delenv("ROBOARC_URL", raising=False)
    with serve_process() as mock:
        monkeypatch.setattr("roboarc.client.connection.DEFAULT_URL", mock.url)
        with serve_process(command=(*COMMAND, "serve"), env=robot[0]) as host:
            missed = call("stop")
            assert missed.exit_code == 1
            assert f"fake was NOT stopped: roboarc stop --connect {host.url}" in missed.stderr
            assert call("stop", "--connect", host.url).exit_code == 0
        wait_until(lambda: call("stop").exit_code == 0)


def mounted(**folders):
    """A command's prefix. It runs with the default settings, and these for the machine's own."""
    places = {"var_tmp": "/var/tmp", "dev_shm": "/dev/shm"}
    script = ""
    for name, folder in folders.items():
        folder.mkdir(exist_ok=True)
        script += f"mount --bind {shlex.quote(str(folder))} {places[name]} && "
    script += 'exec env -u ROBOARC_MACHINE_DIR "$@"'
    return require_program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, "sh"


def test_the_default_folders_hold_against_a_private_tmp_and_a_reboot(tmp_path, robot, run):
    env, motions = robot
    disk, memory = tmp_path / "disk", tmp_path / "memory"
    shell = mounted(var_tmp=disk, dev_shm=memory)
    if subprocess.run([*shell, "true"]).returncode:
        pytest.skip("this machine allows no mount namespace")
    service = mounted(var_tmp=tmp_path / "private", dev_shm=memory)
    rebooted = mounted(var_tmp=disk, dev_shm=tmp_path / "fresh")
    with serve_process(command=(*shell, *COMMAND, "serve"), env=env) as host:
        driving(host, motions)
        assert f"--connect {host.url}" in run(*service).stderr
    for machine in (service, rebooted):
        assert "in another store" in run(*machine).stderr
    assert len(motions) == 1
    assert {each.stat().st_mode & 0o777 for each in [*disk.iterdir(), *memory.iterdir()]} == {0o666}


@pytest.mark.parametrize("is_resumed_first", [False, True])
async def test_an_older_copy_of_a_stores_whole_folder_is_noticed(tmp_path, is_resumed_first):
    async def is_barred():
        async with roboarc.open_runtime(real, store=store) as runtime:
            return any(each.quarantine for each in runtime.resources().resources)

    real, store = replace(load_profile("mock"), simulated=False), tmp_path / "live/robot.db"
    assert not await is_barred()
    backup = shutil.copytree(store.parent, tmp_path / "backup")
    assert not await is_barred()
    shutil.rmtree(store.parent)
    shutil.copytree(backup, store.parent)
    if is_resumed_first:
        call("resume", "--store", store)
    assert await is_barred()
