"""Every error is JSON, and bad input harms nothing."""

import json

import pytest
import trio

from roboarc.service.app import MAX_BODY_BYTES
from roboarc.service.routes.routing import Route
from roboarc.service.transport import server
from tests.helpers.served import PATIENCE_S, serve_in_process
from tests.helpers.workflows import one_step_json


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "not valid JSON"),
        (b'{"id": "a",\n "name": }', "line 2"),
        (b"\xff\x00\x80", "not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (json.dumps({**one_step_json(), "nmae": "x"}).encode(), "nmae"),
        (json.dumps(one_step_json(value=float("nan"))).encode(), "NaN"),
    ],
    ids=["empty", "syntax", "binary", "deep", "unknown key", "nan"],
)
async def test_a_malformed_body_is_a_422_that_names_the_cause(served, body, words):
    reply = await served.http.post("/runs", content=body)
    [problem] = reply.json()["detail"]
    assert (reply.status_code, problem["loc"]) == (422, ["body"])
    assert words in problem["msg"]


async def test_a_file_saved_on_windows_is_accepted(served):
    body = json.dumps(one_step_json(), indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    assert (await served.http.post("/runs", content=body)).status_code == 201


@pytest.mark.parametrize("value", ["-1", "1.5", "soon", ""])
async def test_a_bad_after_seq_is_a_422(served, value):
    reply = await served.http.get("/runs/any/events", params={"after_seq": value})
    [problem] = reply.json()["detail"]
    assert reply.status_code == 422
    assert (problem["loc"], problem["input"]) == (["query", "after_seq"], value)


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/nowhere", 404),
        ("GET", "/runs//x", 404),
        ("GET", "/stop", 405),
        ("GET", "/events", 400),
    ],
)
async def test_a_wrong_route_is_answered_in_json(served, method, path, status):
    reply = await served.http.request(method, path)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/json")
    assert isinstance(reply.json()["detail"], str)


async def test_a_body_at_the_limit_passes_and_one_over_it_is_refused(served):
    body = json.dumps(one_step_json()).encode().ljust(MAX_BODY_BYTES)

    async def in_chunks():
        yield body
        yield b" "

    assert (await served.http.post("/runs", content=body)).status_code == 201
    for content in (body + b" ", in_chunks()):
        reply = await served.http.post("/runs", content=content)
        assert reply.status_code == 413
        assert str(MAX_BODY_BYTES) in reply.json()["detail"]


async def test_a_client_is_served_again_after_a_refusal_that_left_its_body_unread(served):
    for _ in range(20):
        for size, status in [(MAX_BODY_BYTES + 1, 413), (2, 422)]:
            assert (await served.http.post("/runs", content=b" " * size)).status_code == status


async def test_a_connection_that_is_kept_but_not_used_is_closed(monkeypatch):
    monkeypatch.setattr(server, "IDLE_CONNECTION_S", 0.5)

    async def ask_once(port):
        async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
            await stream.send_all(b"GET /api/v1/health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            with trio.fail_after(PATIENCE_S):
                assert b"roboarc-runtime" in b"".join([chunk async for chunk in stream])

    async with serve_in_process() as served, trio.open_nursery() as nursery:
        for _ in range(10):
            nursery.start_soon(ask_once, served.http.base_url.port)


async def test_a_huge_body_is_refused_before_it_is_sent(served):
    async with await trio.open_tcp_stream("127.0.0.1", served.http.base_url.port) as stream:
        head = b"POST /api/v1/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100000000\r\n\r\n"
        await stream.send_all(head)
        assert (await stream.receive_some()).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03\r\n\r\n",  # https:// in place of http://
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\xff" * 20,
        b"GET /api/v1/runs?limit=\xff HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"GET /api/v1/health HTTP/1.1\r\nHost: [\r\n\r\n",
        b"POST /api/v1/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: many\r\n\r\n",
    ],
    ids=["tls", "http2", "query", "host", "length"],
)
async def test_a_garbled_request_harms_no_other_client(served, request_bytes):
    async with await trio.open_tcp_stream("127.0.0.1", served.http.base_url.port) as stream:
        await stream.send_all(request_bytes)
        assert not (await stream.receive_some()).startswith((b"HTTP/1.1 2", b"HTTP/1.1 5"))
    assert (await served.client.health()).status == "ok"


async def test_a_bug_in_a_route_is_a_500_in_json_and_one_notice():
    broken = Route("GET", "/broken", lambda call: 1 / 0, "Fails", int)
    async with serve_in_process(routes=[broken]) as served:
        reply = await served.http.get("/broken")
        [notice] = served.host.log.notices.cursor().read_nowait().entries
    assert (reply.status_code, list(reply.json())) == (500, ["detail"])
    assert b"ZeroDivisionError" in notice.payload
