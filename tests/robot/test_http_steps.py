"""HTTP steps, against a real server on loopback."""

import gzip
import json
import logging
import socket
import ssl
import time
from contextlib import asynccontextmanager, nullcontext

import h11
import pytest
import trio
from msgspec.structs import replace

import roboarc
from roboarc import CapabilityResult, RoboArcError, Robot, extend_profile
from roboarc.contracts.base import encode
from roboarc.robot.plugins import load_profile
from tests.helpers.building import held_until, open_building, reply, silence
from tests.helpers.certificates import certificate
from tests.helpers.fake_robot import capability, profile_with
from tests.helpers.served import serve_process
from tests.helpers.support import eventually
from tests.helpers.workflows import (
    ensure,
    events_of,
    for_each,
    list_of,
    node,
    one_step,
    one_step_json,
    quarantined,
    sequence,
    step,
    workflow,
)

TOKEN = "tok-7f3a9"
OPEN = one_step("door.open")
OPENED = {"opened": "boolean"}
WARD = {"ward": "string"}


def door(url, **table):
    return {"http": {"door.open": {"url": url, **table}}}


@asynccontextmanager
async def opened(
    answer=None, path="/open", *, profile="mock", cleanup_ms=2000, store=None, **table
):
    """Yield a server, and a runtime whose step `door.open` calls it."""
    async with open_building(answer) as building:
        settings = door(building.url + path, **table)
        async with roboarc.open_runtime(
            profile, settings=settings, cleanup_ms=cleanup_ms, store=store
        ) as runtime:
            yield building, runtime


def reading(*outputs):
    return workflow(step("open", "door.open"), outputs={name: f"open.{name}" for name in outputs})


async def in_flight(building, runtime, job=OPEN):
    run = runtime.start(job)
    await eventually(lambda: building.requests)
    return run


# The request


async def test_inputs_go_into_the_url_or_else_the_body_and_outputs_come_back(monkeypatch):
    monkeypatch.setenv("DOORS_TOKEN", f"{TOKEN}\n")  # As a file gives it.
    inputs = {**WARD, "wide": "boolean", "by": {"type": "string", "default": "Rosie"}}
    car = {"type": "object", "fields": {"floor": "integer"}}
    outputs = {**OPENED, "car": car, "note": {"type": "string", "required": False}}
    answer = reply({"opened": True, "car": {"floor": 2.0, "more": 1}, "note": None, "other": 1})
    table = {"inputs": inputs, "outputs": outputs, "token_env": "DOORS_TOKEN"}
    async with opened(answer, "/{ward}/open?wide={wide}", **table) as (building, runtime):
        run = runtime.start(one_step("door.open", ward="east", wide=True))
        [end] = [event for event in await events_of(run) if event.type == "node.finished"]
    assert encode(end.data["output"]) == b'{"opened":true,"car":{"floor":2}}'
    [sent] = building.requests
    assert (sent.method, sent.target) == ("POST", "/east/open?wide=true")
    assert json.loads(sent.body) == {"by": "Rosie"}
    assert sent.headers["content-type"] == "application/json"
    assert sent.headers["authorization"] == f"Bearer {TOKEN}"


async def test_a_value_stays_one_segment():
    values = {
        "a/b": "a%2Fb",
        "../x": "..%2Fx",
        "?": "%3F",
        "#": "%23",
        "%2f": "%252f",
        "%2e%2e": "%252e%252e",
        "@x:1\\": "%40x%3A1%5C",
        "a&b=c d\r\n": "a%26b%3Dc%20d%0D%0A",
        "{ward}é": "%7Bward%7D%C3%A9",
    }
    async with opened(path="/{ward}/open?w={ward}", inputs=WARD) as (building, runtime):
        for ward in values:
            await runtime.run(one_step("door.open", ward=ward))
    targets = [f"/{each}/open?w={each}" for each in values.values()]
    assert [each.target for each in building.requests] == targets


async def test_a_bad_value_that_only_the_run_knows_is_not_sent():
    table = {"inputs": WARD, "outputs": {"next": "string"}}
    again = step("again", "door.open", bind={"ward": "first.next"})
    twice = workflow(sequence(step("first", "door.open", ward="east"), again))
    async with opened(reply({"next": ".."}), "/{ward}/open", **table) as (building, runtime):
        assert (await runtime.run(twice)).error.code == "validation_error"
    assert len(building.requests) == 1


async def test_no_proxy_is_used_no_redirect_followed_and_no_cookie_kept(monkeypatch):
    async with open_building() as elsewhere:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, elsewhere.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        moved = reply(status=307, location=elsewhere.url, set_cookie="a=b")
        async with opened(moved) as (building, runtime):
            reasons = [(await runtime.run(OPEN)).error.reason for _ in range(2)]
    assert (reasons, elsewhere.connections) == (["http_307"] * 2, 0)
    assert ["cookie" in each.headers for each in building.requests] == [False, False]


def server_tls(tmp_path, monkeypatch, *, is_trusted):
    paths, tls = certificate(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*paths)
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(paths[0]))
    return tls


@pytest.mark.parametrize("is_trusted", [True, False])
async def test_a_certificate_is_checked_before_anything_is_sent(is_trusted, tmp_path, monkeypatch):
    tls = server_tls(tmp_path, monkeypatch, is_trusted=is_trusted)
    async with (
        open_building(tls=tls) as building,
        roboarc.open_runtime(settings=door(building.url, resources=["door"])) as runtime,
    ):
        error = (await runtime.run(OPEN)).error
    if is_trusted:
        assert (error, len(building.requests)) == (None, 1)
    else:
        assert (error.reason, error.unconfirmed, building.requests) == ("unreachable", False, [])
        assert "certificate is not trusted" in error.message


# The reply


async def drip(stream):
    await stream.send_all(reply(content_length=10_000))
    while True:
        await stream.send_all(b" ")
        await trio.sleep(0.02)


async def flood(stream):
    await stream.send_all(reply(content_length=None))
    while True:
        await stream.send_all(b" " * 65536)


async def endless_hints(stream):
    while True:
        await stream.send_all(HINT * 3000)


async def endless_refusal(stream):
    await stream.send_all(reply(status=423, content_length=10_000))
    await trio.sleep_forever()


FINE = b'{"opened": true}'
HINT = b"HTTP/1.1 102 Processing\r\n\r\n"
ENDS = {  # The server's answer, the reason, and whether the work may still be going on.
    "not found": (reply(status=404), "http_404", False),
    "unknown status": (reply(status=599), "http_599", False),
    "endless refusal": (endless_refusal, "http_423", False),
    "a gateway that gave up": (reply(status=504), "http_504", True),
    "silent": (silence, "no_reply", True),
    "drips": (drip, "no_reply", True),
    "endless hints": (endless_hints, "no_reply", True),
    "hangs up": (b"", "no_reply", True),
    "not HTTP": (b"SSH-2.0-OpenSSH\r\n\r\n", "no_reply", True),
    "shorter than it says": (reply(FINE, content_length=99), "no_reply", True),
    "longer than it says": (reply(FINE, content_length=5), "bad_reply", False),
    "endless": (flood, "bad_reply", False),
    "a bomb": (
        reply(gzip.compress(FINE + b" " * 10**7), content_encoding="gzip"),
        "bad_reply",
        False,
    ),
    "deep": (reply(b'{"opened":' + b"[" * 100_000), "bad_reply", False),
    "not UTF-8": (reply(b'{"opened": "\xff"}'), "bad_reply", False),
    "a page": (reply(b"<html>"), "bad_reply", False),
    "a list": (reply([True]), "bad_reply", False),
    "no output": (reply({"opened": None}), "bad_reply", False),
    "a wrong type": (reply({"opened": "yes"}), "bad_reply", False),
}


@pytest.mark.parametrize("resources", [[], ["door"]])
@pytest.mark.parametrize(("answer", "reason", "may_go_on"), ENDS.values(), ids=ENDS)
async def test_each_bad_end_has_its_reason(answer, reason, may_go_on, resources):
    timeout_ms = 400 if answer in (silence, drip) else 60_000
    table = {"outputs": OPENED, "resources": resources, "timeout_ms": timeout_ms}
    async with opened(answer, **table) as (building, runtime):
        error = (await runtime.run(OPEN)).error
        assert (error.code, error.reason) == ("capability_failed", reason)
        assert quarantined(runtime) == (resources if may_go_on else [])
        assert error.unconfirmed == bool(quarantined(runtime))
    assert (building.connections, len(building.requests)) == (1, 1)


@pytest.mark.parametrize("has_tls", [False, True])
async def test_hints_before_a_reply_are_parsed_a_few_at_a_time(has_tls, tmp_path, monkeypatch):
    take, sizes = h11.Connection.receive_data, []
    monkeypatch.setattr(
        h11.Connection, "receive_data", lambda it, data: sizes.append(len(data)) or take(it, data)
    )
    tls = server_tls(tmp_path, monkeypatch, is_trusted=True) if has_tls else None
    async with (
        open_building(HINT * 1000 + reply(FINE + b" " * 100_000), tls) as building,
        roboarc.open_runtime(settings=door(building.url, outputs=OPENED)) as runtime,
    ):
        assert (await runtime.run(reading("opened"))).output == {"opened": True}
    assert max(sizes) <= 1024


async def test_an_output_that_does_not_fit_is_named_with_its_kind_and_not_its_value():
    async with opened(reply({"opened": 1729}), outputs=OPENED) as (_, runtime):
        message = (await runtime.run(OPEN)).error.message
    assert message.endswith("has a number as 'opened', which does not fit the output (boolean).")


async def test_a_reply_may_begin_with_a_bom():
    async with opened(reply(b"\xef\xbb\xbf" + FINE), outputs=OPENED) as (_, runtime):
        assert (await runtime.run(reading("opened"))).output == {"opened": True}


async def test_a_nodes_own_timeout_takes_the_place_of_the_tables():
    async def slow(stream):
        await trio.sleep(0.1)
        await stream.send_all(reply())

    async with opened(slow, timeout_ms=20) as (_, runtime):
        patient = workflow(step("open", "door.open", timeout_ms=60_000))
        assert (await runtime.run(patient)).state == "succeeded"
    async with opened(silence, timeout_ms="1h") as (_, runtime):
        hasty = workflow(step("open", "door.open", timeout_ms=400))
        assert (await runtime.run(hasty)).error.reason == "no_reply"


async def test_a_host_that_is_busy_at_the_deadline_gives_the_same_reason():
    async def stall_the_host(stream):
        time.sleep(0.4)
        await trio.sleep_forever()

    async with opened(stall_the_host, timeout_ms=400, cleanup_ms=600) as (_, runtime):
        assert (await runtime.run(OPEN)).error.reason == "no_reply"


async def test_no_connection_is_unreachable_and_a_fallback_can_name_that():
    tries = [step("open", "door.open"), step("knock", "demo.instant_success")]
    either = node("either", "fallback", errors=["unreachable"], children=tries)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings = door(f"http://127.0.0.1:{closed.getsockname()[1]}", resources=["door"])
        async with roboarc.open_runtime(settings=settings) as runtime:
            result = await runtime.run(workflow(either, outputs={"why": "open.error.message"}))
    why = "door.open was not sent, since the connection failed (Connection refused)."
    assert result.output == {"why": why}


# Secrets


@pytest.mark.parametrize(
    "answer",
    [
        reply({"said": [f"Bearer {TOKEN}"]}),
        reply(b'{"said": ["\\u0074%s"]}' % TOKEN[1:].encode()),
        reply({"said": {TOKEN: TOKEN}}),
        reply({"error": TOKEN}, status=401, www_authenticate=TOKEN),
        f"HTTP/1.1 403 {TOKEN}\r\n\r\n".encode(),
        f"{TOKEN}\r\n\r\n".encode(),
    ],
)
async def test_no_secret_is_kept_or_shown(answer, monkeypatch, tmp_path, caplog, capfd):
    monkeypatch.setenv("DOORS_TOKEN", TOKEN)
    caplog.set_level(logging.INFO)
    table = {"outputs": {"said": list_of("string")}, "token_env": "DOORS_TOKEN"}
    table |= {"resources": ["door"], "store": tmp_path / "robot.db"}
    async with opened(answer, "/hook-91b?key=k-55e", **table) as (building, runtime):
        events = await events_of(runtime.start(reading("said")))
        shown = encode([events, runtime.profile.manifests, runtime.resources()])
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    everything = shown + stored + (caplog.text + "".join(capfd.readouterr())).encode()
    assert (len(building.requests), b"door.open" in stored) == (1, True)
    assert [each for each in (TOKEN, "hook-91b", "k-55e") if each.encode() in everything] == []


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("DOORS_TOKEN", " ", "DOORS_TOKEN is not set"),
        ("DOORS_TOKEN", "abc123\r\nX-Other: 1", "one line of plain ASCII"),
        ("DOORS_TOKEN", "abc123é", "one line of plain ASCII"),
        ("ghp_abc123", "", "the variable that token_env names is not set"),
    ],
)
async def test_a_bad_token_is_found_before_the_robot_is_opened(name, value, words, monkeypatch):
    monkeypatch.setenv(name, value)
    untouched = replace(load_profile("mock"), open=lambda site: pytest.fail("It was opened."))
    settings = door("http://127.0.0.1:1", token_env=name)
    with pytest.raises(RoboArcError, match=words) as raised:
        async with roboarc.open_runtime(untouched, settings=settings):
            pass
    assert "abc123" not in str(raised.value)


# Stopping


@pytest.mark.parametrize("body", [{}, WARD])
async def test_a_cancel_at_any_moment_sends_nothing_more_and_tells_the_truth(body, monkeypatch):
    with trio.socket.socket() as sample:
        send, writes, run, ends = type(sample).send, [], None, set()

    async def noting(sock, data, *flags):
        state = run.state
        count = await send(sock, data, *flags)
        if not bytes(data).startswith(b"HTTP/"):
            writes.append(state)
        return count

    monkeypatch.setattr(type(sample), "send", noting)
    job = one_step("door.open", **dict.fromkeys(body, "east"))
    async with opened(inputs=body) as (_, runtime):
        for passes in range(1000):
            writes.clear()
            run = runtime.start(job)
            for _ in range(passes):
                await trio.lowlevel.checkpoint()
            was_running = run.cancel()
            result = await run.result()
            assert "canceling" not in writes
            ends.add(end := (result.state, result.error and result.error.reason, len(writes)))
            assert end in [
                ("canceled", None, 0),
                ("succeeded", None, 1 + len(body)),
                *[("failed", "no_reply", 1)] * len(body),  # Its body was held back.
            ]
            if not was_running:
                break
    assert {"canceled", "succeeded"} <= {state for state, _, _ in ends}


async def test_a_reply_that_comes_soon_after_a_cancel_is_the_result():
    go = trio.Event()
    async with opened(held_until(go, reply()), cleanup_ms=60_000) as (building, runtime):
        run = await in_flight(building, runtime)
        run.cancel()
        await trio.sleep(0.05)
        go.set()
        assert (await run.result()).state == "succeeded"


async def test_a_stopped_step_with_no_resources_has_no_reply_and_raises_no_alarm():
    async with opened(silence, cleanup_ms=600, timeout_ms="1h") as (building, runtime):
        run = await in_flight(building, runtime)
        runtime.stop_all()
        error, status = (await run.result()).error, await runtime.stop_verdict()
    assert (error.reason, error.unconfirmed) == ("no_reply", False)
    assert (status.verdict, status.alarms) == ("confirmed", [])


async def test_a_request_that_moves_nothing_keeps_no_cleanup_waiting_for_long():
    job = workflow(ensure("safe", step("open", "door.open"), step("halt", "demo.instant_success")))
    async with opened(silence, cleanup_ms=60_000, timeout_ms="1h") as (building, runtime):
        (run := await in_flight(building, runtime, job)).cancel()
        with trio.fail_after(15):  # Half of the cleanup deadline would be twice this.
            assert (await run.result()).error.reason == "no_reply"


async def test_a_stop_all_is_unconfirmed_until_the_reply_and_then_only_reported():
    async def brake(args, context):
        return CapabilityResult.success()

    go, robot = trio.Event(), profile_with({capability("stop", ["base"], stops=True): brake})
    table = {"resources": ["base"], "profile": robot, "cleanup_ms": 50, "timeout_ms": "1h"}
    async with opened(held_until(go, reply()), **table) as (building, runtime):
        run = await in_flight(building, runtime)
        runtime.stop_all()  # The robot's own stop of `base` cannot vouch for the request.
        assert (await run.result()).error.unconfirmed
        assert (await runtime.stop_verdict()).verdict == "unconfirmed"
        assert quarantined(runtime) == ["base"]
        go.set()
        await eventually(lambda: not quarantined(runtime))
        status = await runtime.stop_verdict()
    assert status.verdict == "reported"
    assert "cannot stop or measure base" in status.detail


async def test_a_hung_request_holds_up_no_exit_and_its_quarantine_outlives_a_simulated_robot():
    table = {"resources": ["door"], "cleanup_ms": 50, "timeout_ms": "1h"}
    async with opened(silence, **table) as (building, runtime):
        await in_flight(building, runtime)
    async with opened(**table) as (_, runtime):
        assert quarantined(runtime) == ["door"]


async def test_a_pause_waits_for_the_reply_and_sends_nothing_twice():
    go = trio.Event()
    job = workflow(sequence(step("open", "door.open"), step("go", "demo.instant_success")))
    async with opened(held_until(go, reply()), resumable=True) as (building, runtime):
        run = await in_flight(building, runtime, job)
        run.pause()
        await trio.sleep(0.05)
        assert run.state == "pausing"
        go.set()
        await eventually(lambda: run.state == "paused")
        run.continue_()
        assert ((await run.result()).state, len(building.requests)) == ("succeeded", 1)


@pytest.mark.parametrize("resumable", [False, True])
async def test_what_remains_is_sent_again_only_if_that_is_known_to_be_safe(resumable):
    visit = for_each(
        "each", "inputs.wards", "ward", step("open", "door.open", bind={"ward": "ward"})
    )
    job = workflow(visit, inputs={"wards": list_of("string", default=["a", "b"])})
    async with opened(b"", "/{ward}", inputs=WARD, resumable=resumable) as (building, runtime):
        run_id, building.answer = (await runtime.run(job)).run_id, reply()
        if not resumable:
            with pytest.raises(RoboArcError, match="may have taken effect"):
                await runtime.resubmit(run_id, remaining=True)
        rest = await runtime.resubmit(run_id, remaining=True, unfinished="skip")
        assert (await rest.result()).state == "succeeded"
    targets = [each.target for each in building.requests]
    assert targets == (["/a", "/a", "/b"] if resumable else ["/a", "/b"])


async def test_a_crash_quarantines_only_the_declared_resources(tmp_path):
    def crash(building):
        with serve_process("--profile-config", site, "--store", store) as served:
            for name in ("door.open", "lift.call"):
                served.start(one_step_json(name))
            trio.from_thread.run(eventually, lambda: len(building.requests) == 2)

    site, store = tmp_path / "site.toml", tmp_path / "robot.db"
    async with open_building(silence) as building:
        table = f'url = "{building.url}"\ntimeout_ms = "1h"\n'
        site.write_text(
            f'[http."door.open"]\n{table}[http."lift.call"]\n{table}resources = ["lift"]'
        )
        await trio.to_thread.run_sync(crash, building)
    async with roboarc.open_runtime(store=store) as runtime:
        alarms = (await runtime.stop_verdict()).alarms
    assert [each.id for each in alarms if each.id != "crash"] == ["quarantine:lift"]


async def test_an_extended_profile_takes_steps_too():
    waiter = extend_profile("mock", id="waiter", title="W", open=lambda _: nullcontext(Robot({})))
    async with (
        open_building() as building,
        roboarc.open_runtime(waiter, settings=door(building.url)) as runtime,
    ):
        result = await runtime.run(replace(OPEN, profile_id="mock"))
    assert (result.state, len(building.requests)) == ("succeeded", 1)
