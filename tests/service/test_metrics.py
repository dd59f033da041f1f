import re
import subprocess
from contextlib import asynccontextmanager, suppress

import httpx
import pytest
import trio
from msgspec.structs import replace
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from roboarc import Interlock, Sense, ValueSpec
from roboarc.assembly import open_host
from roboarc.errors import RoboArcError
from roboarc.service.metrics import Metrics
from tests.helpers.fake_robot import NEVER, RESOURCES, FakeRobot, Script
from tests.helpers.prometheus import EXAMPLES, prometheus
from tests.helpers.served import serve_process
from tests.helpers.support import ROOT, require_program, wait_until
from tests.helpers.workflows import ask, one_step_json, step, wait, workflow

NAME = 'Ro"sie \\ {№2}'
SENSES = {
    "battery": Sense(ValueSpec("number"), max_age_ms=1000),
    "count": Sense(ValueSpec("integer"), max_age_ms=None),
    "door_open": Sense(ValueSpec("boolean"), max_age_ms=None),
    "badge": Sense(ValueSpec("string"), max_age_ms=None),
}


def samples_in(text, robot=NAME):
    """Return each value by its name and its labels' values, but for the robot's."""
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    assert {each.labels.pop("robot") for each in samples} == {robot}
    return {
        " ".join((each.name.removeprefix("roboarc_"), *each.labels.values())): each.value
        for each in samples
    }


@asynccontextmanager
async def watched(scripts=None, **fields):
    """Open a host, and give it with a function that scrapes it."""
    scripts = {f"stop.{name}": Script(work_s=0) for name in RESOURCES} | (scripts or {})
    profile = replace(FakeRobot(**scripts).profile, display_name=NAME, **fields)
    async with open_host(profile) as host, trio.open_nursery() as nursery:
        metrics = Metrics(host)
        await nursery.start(metrics.keep_count)
        yield host, lambda: samples_in(generate_latest(metrics).decode())
        nursery.cancel_scope.cancel()


async def test_runs_are_counted_by_outcome_and_unconfirmed_is_no_mere_failure(autojump_clock):
    scripts = {"bad": Script(ends_as="failure"), "stuck": Script(work_s=NEVER, stop_s=NEVER)}
    async with watched(scripts) as (host, scrape):
        before = scrape()
        for node_id in ("good", "good", "bad", "stuck"):
            await host.runtime.run(workflow(step(node_id, "move.base")))
        host.runtime.clear_finished_runs()
        assert {name: it for name, it in scrape().items() if it != before[name]} == {
            "runs_finished_total succeeded": 2,
            "runs_finished_total failed": 1,
            "runs_finished_total unconfirmed": 1,
            "quarantined base": 1,
            "alarms": 1,
        }
        host.runtime.release("base")
        assert (scrape()["quarantined base"], scrape()["alarms"]) == (0, 0)


async def test_a_stop_is_timed_to_its_verdict_and_the_paused_queue_still_counts(autojump_clock):
    scripts = {"go": Script(work_s=9, stop_s=0.75), "stop.base": Script(work_s=0.75)}
    async with watched(scripts) as (host, scrape):
        for root in (step("go", "move.base"), step("next", "move.base"), ask("ask")):
            host.runtime.start(workflow(root))
        await trio.sleep(1)
        names = ("runs running", "runs paused", "queue_length", "prompts_open", "stop_latched")
        assert [scrape()[name] for name in names] == [2, 0, 1, 1, 0]

        asked_at = trio.current_time()
        host.runtime.stop_all()
        await trio.sleep(0.5)
        host.runtime.stop_all()
        assert scrape()["stop_latency_seconds_count confirmed"] == 0
        await host.runtime.stop_verdict()
        took_s = trio.current_time() - asked_at
        await trio.sleep(10)
        assert [scrape()[name] for name in names] == [0, 1, 1, 0, 1]
        assert scrape()["stop_latency_seconds_count confirmed"] == 1
        assert scrape()["stop_latency_seconds_sum confirmed"] == took_s > 0.75


@pytest.mark.parametrize("verdict", ["unconfirmed", "resumed"])
async def test_a_stop_that_was_not_seen_is_not_timed_as_confirmed(autojump_clock, verdict):
    async with watched({"stop.base": Script(work_s=NEVER, stop_s=NEVER)}) as (host, scrape):
        host.runtime.stop_all()
        await trio.sleep(0.1)
        if verdict == "resumed":
            host.runtime.resume()
        await trio.sleep(60)
        counts = {name: it for name, it in scrape().items() if "seconds_count" in name and it}
        assert counts == {f"stop_latency_seconds_count {verdict}": 1}


async def test_a_sense_has_a_value_only_while_it_is_known(autojump_clock):
    def values():
        return {name.split()[1]: it for name, it in scrape().items() if "sense_value" in name}

    shut = Interlock("shut", {"field": "door_open", "op": "is_false"})
    async with watched(senses=SENSES, interlocks=[shut]) as (host, scrape):
        assert values() == {}
        assert (scrape()["sense_known battery"], scrape()["interlock_holds shut"]) == (0, 0)
        host.senses.report({"battery": 0, "door_open": False, "badge": "7"})
        assert values() == {"battery": 0, "door_open": 0}
        assert (scrape()["sense_known badge"], scrape()["interlock_holds shut"]) == (1, 1)
        await trio.sleep(1.1)
        with suppress(RoboArcError):
            host.senses.report({"door_open": "ajar", "count": 10**400})
        assert (values(), scrape()["sense_known battery"]) == ({}, 0)


async def test_nothing_that_clients_send_adds_a_series(autojump_clock):
    async with watched(senses=SENSES) as (host, scrape):
        before = scrape().keys()
        for n in range(20):
            host.runtime.start(workflow(step(f"n{n}", "move.base"), id=f"w{n}"))
            host.runtime.start(workflow(wait(f"n{n}", 1), id=f"v{n}"), started_by=f"client {n}")
            with suppress(RoboArcError):
                host.senses.report({"badge": f"text {n}", f"sense_{n}": n})
            await trio.sleep(0.5)
        assert scrape().keys() == before


def promtool(*arguments, **options):
    command = [require_program("promtool"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=EXAMPLES, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_accepts_the_example_rules_and_sees_each_fire():
    promtool("check", "rules", "alerts.yml")
    promtool("test", "rules", "alerts_test.yml")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = tmp_path_factory.mktemp("metrics") / "site.toml"
    settings.write_text(f"display_name = '{NAME}'")
    tokens = {"ROBOARC_TOKEN": "the-full-token", "ROBOARC_OPERATOR_TOKEN": "the-operators"}
    with serve_process("--profile-config", settings, env=tokens) as server:
        yield server


def test_a_scrape_has_the_access_of_any_read(server):
    url = f"{server.url}/metrics"
    assert httpx.get(url, trust_env=False).status_code == 401
    assert server.http.get(url, headers={"Origin": "http://other.example"}).status_code == 403
    assert server.http.post(url).status_code == 405


def test_the_metrics_pass_the_lint_and_have_all_that_the_rules_and_the_manual_name(server):
    text = server.http.get(f"{server.url}/metrics").text
    promtool("check", "metrics", input=text)
    offered = set(re.findall(r"^# TYPE (\w+)", text, re.M))
    pattern = r"\b(roboarc_\w+?)(?:_bucket|_count)?\b"
    assert set(re.findall(pattern, (EXAMPLES / "alerts.yml").read_text())) <= offered
    assert set(re.findall(pattern, (ROOT / "docs/reference/metrics.md").read_text())) == offered


def test_prometheus_scrapes_a_host_with_the_operators_token(server, tmp_path):
    server.result(server.start(one_step_json()))
    with prometheus(tmp_path, server.port, "the-operators") as query:
        (runs,) = wait_until(lambda: query('roboarc_runs_finished_total{outcome="succeeded"}'))
        assert query("roboarc_tick_lateness_seconds_count > 0")
    assert (runs["metric"]["robot"], runs["value"][1]) == (NAME, "1")
