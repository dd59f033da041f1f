"""Alerts as they really leave a host: through Apprise, to a server on the loopback."""

import logging
import signal
import time

import psutil
import pytest
import trio

import roboarc
from roboarc.cli.hosts.signals import TOGETHER_S
from roboarc.export import alerts
from roboarc.export.alerts import courier
from roboarc.export.alerts.wording import Message
from tests.helpers import support
from tests.helpers.alert_receiver import ALL, SECRET, AlertReceiver
from tests.helpers.served import serve_process
from tests.helpers.support import eventually, has_ended, wait_until
from tests.helpers.workflows import ask, document, node, save, step, workflow

FAIL = node("no", "fail", reason="jam", message="The <b>tray</b> is jammed.")
STUBBORN = step("go", "demo.uncancellable_action", duration_ms=60_000)


@pytest.fixture
def receiver():
    with AlertReceiver() as receiver:
        yield receiver


@pytest.fixture
def site(tmp_path, receiver, monkeypatch):
    """The flag for settings that send all alerts to the receiver."""
    monkeypatch.setenv("ALERTS_URL", receiver.address)
    path = tmp_path / "site.toml"
    path.write_text(f'display_name = "Rosie"\n[[notify]]\non = {ALL}\nurl_env = "ALERTS_URL"\n')
    return "--profile-config", path


def couriers_of(pid=None):
    return [it for it in psutil.Process(pid).children() if "alerts/child.py" in str(it.cmdline())]


async def test_alerts_outlast_an_outage_and_a_receiver_that_hangs_holds_up_nothing(
    receiver, caplog, capfd, monkeypatch
):
    caplog.set_level(1)
    monkeypatch.setattr(alerts, "EXIT_S", 0.1)
    receiver.kill()
    with AlertReceiver() as hung:
        hung.freeze()
        urls = [f"{hung.address}?rto=600", f"{receiver.address}?format=html"]
        settings = {"notify": [{"on": ALL, "url": url} for url in urls]}
        async with roboarc.open_runtime(settings=settings) as runtime:
            assert SECRET not in repr(runtime.profile) + str([it.cmdline() for it in couriers_of()])
            await runtime.run(workflow(FAIL))
            runtime.stop_all("Ada")
            await eventually(lambda: "number 2 did not take" in caplog.text)
            runtime.resume()
            runtime.start(workflow(ask("q")))
            receiver.start()
            await eventually(
                lambda: len(receiver.alerts) >= 4 and "Resumed" in str(receiver.titles)
            )
    failure = next(each for each in receiver.alerts if each["title"].endswith("failed"))
    assert "&lt;b&gt;tray" in failure["message"]
    assert ["Stop" in it for it in receiver.titles].count(True) == 1
    assert "mock: “Test” waits for an answer" in receiver.titles
    assert "number 1 has NOT taken this alert, and it is given up: “Test”: failed" in caplog.text
    assert {each.levelno for each in caplog.records} == {logging.WARNING}
    assert SECRET not in caplog.text + str(capfd.readouterr())
    assert couriers_of() == []


async def test_an_error_is_no_delivery_and_a_child_that_hangs_is_replaced(receiver, monkeypatch):
    message = Message("Title", "Body", "info")
    async with courier.Courier(f"{receiver.address}?rto=600") as sender:
        receiver.status = 500
        assert not await sender.send(message)
        receiver.freeze()
        with monkeypatch.context() as patch:
            patch.setattr(courier, "ATTEMPT_S", 0.1)
            assert not await sender.send(message)
        assert couriers_of() == []
        receiver.thaw()
        await trio.sleep(0.1)
        receiver.status = 200
        assert await sender.send(message._replace(title="Again"))
    assert receiver.titles[-1] == "Again"


async def test_a_redirect_to_a_page_that_says_ok_is_no_delivery(receiver):
    receiver.answer = lambda request, body: (
        (200, b"Please log in.") if request.path == "/login" else (302, b"", {"Location": "/login"})
    )
    async with courier.Courier(receiver.address) as sender:
        assert not await sender.send(Message("Title", "Body", "info"))


def test_run_tells_of_its_own_failure_and_shows_the_url_nowhere(tmp_path, site, receiver):
    files = ("--trace", tmp_path / "trace.jsonl", "--store", tmp_path / "robot.db")
    done = support.roboarc("run", save(tmp_path, FAIL), *site, "--json", *files)
    [alert] = receiver.alerts
    assert (done.returncode, alert["title"]) == (1, "Rosie: “Test”: failed")
    assert alert["message"].startswith("The <b>tray</b> is jammed.\n")
    written = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert SECRET not in done.stdout + done.stderr + written.decode("latin-1")


def test_an_unconfirmed_stop_at_exit_is_sent_though_each_process_is_signalled(site, receiver):
    with serve_process(*site, "--cleanup-ms", 100) as host:
        host.start(document(STUBBORN))
        [child] = couriers_of(host.process.pid)
        for process in (child, host.process):
            process.send_signal(signal.SIGTERM)
        assert host.process.wait() == 1
        assert "did not take" not in host.stderr()
    [*_, last] = (each for each in receiver.alerts if "“Test”" not in each["title"])
    assert (last["title"], last["type"]) == ("Rosie: Stop NOT confirmed", "failure")
    assert "Asked for by SIGTERM." in last["message"]
    assert "roboarc release" not in last["message"]  # No host or store would take it.


def test_an_exit_that_is_insisted_on_still_tells_that_no_stop_was_seen(site, receiver):
    with serve_process(*site, "--cleanup-ms", 600_000) as host:
        host.start(document(step("go", "demo.stuck_action")))
        while host.process.poll() is None:
            host.process.terminate()
            time.sleep(2 * TOGETHER_S)
    wait_until(lambda: "Rosie: Stop NOT confirmed" in receiver.titles)
    assert "was not seen to stop" in receiver.alerts[-1]["message"]


def test_a_crash_is_told_by_the_next_host_and_leaves_no_process(tmp_path, site, receiver):
    flags = (*site, "--store", tmp_path / "robot.db")
    with serve_process(*flags) as host:
        run_id = host.start(document(step("go", "demo.move", duration_ms=60_000)))
        wait_until(lambda: "capability.progress" in host.http.get(f"/runs/{run_id}/events").text)
        [child] = couriers_of(host.process.pid)
        host.process.kill()
    wait_until(lambda: has_ended(child))
    assert receiver.alerts == []
    with serve_process(*flags) as host:
        wait_until(lambda: len(receiver.alerts) == 2)
        status = host.http.get("/status").json()
    told = {each["title"]: each["message"] for each in receiver.alerts}
    assert "The last host ended uncleanly." in told[f"Rosie: {status['headline']}"]
    assert run_id in told["Rosie: “Test”: stop NOT confirmed"]


def test_a_host_that_refuses_a_url_still_tells_the_others_of_the_runs_that_it_ends(
    tmp_path, site, receiver
):
    store = ("--store", tmp_path / "robot.db")
    with serve_process(*store) as host:
        run_id = host.start(document(step("go", "demo.move", duration_ms=60_000)))
        wait_until(lambda: "capability.progress" in host.http.get(f"/runs/{run_id}/events").text)
    site[1].write_text(f'{site[1].read_text()}[[notify]]\non = {ALL}\nurl = "slak://x"\n')
    refused = support.roboarc("serve", "--port", "0", *site, *store)
    assert (refused.returncode, refused.stderr.count("number 2")) == (2, 1)
    told = {each["title"]: each["message"] for each in receiver.alerts}
    assert run_id in told["Rosie: “Test”: stop NOT confirmed"]
    assert "roboarc release base --store" in told["Rosie: Stop NOT confirmed"]


def test_a_crashed_run_keeps_nobody_clear_of_a_robot_that_has_been_seen_at_rest(
    tmp_path, site, receiver
):
    flags = (*site, "--profile", "tiago-sim", "--store", tmp_path / "robot.db")
    with serve_process(*flags) as host:
        run_id = host.start(document(step("go", "navigation.goto_location", target="lounge")))
        wait_until(lambda: "capability.progress" in host.http.get(f"/runs/{run_id}/events").text)
    receiver.status = 503
    with serve_process(*flags) as host:
        wait_until(lambda: host.verdict() == "confirmed")
        receiver.status = 200
        told = wait_until(lambda: [each for each in receiver.alerts if run_id in each["message"]])
    assert [(each["title"], each["type"]) for each in told] == [
        ("Rosie: “Test”: failed", "warning")
    ]
    assert "Keep clear" not in told[0]["message"]
    assert f"roboarc resubmit {run_id} --remaining" in told[0]["message"]
