import pytest
from trio_websocket import ConnectionRejected

from roboarc.client import Client, Refused
from roboarc.errors import RoboArcError
from roboarc.service.transport.server import listen
from tests.helpers.served import serve_in_process, websocket
from tests.helpers.workflows import one_step, one_step_json

TOKEN = "a-long-secret"
PAGE = "http://editor.example:5173"


async def websocket_status(url, **options):
    try:
        async with websocket(url, "/events", **options) as reader:
            await reader.get_message()
    except ConnectionRejected as rejected:
        return rejected.status_code
    return 101


@pytest.fixture
async def guarded(monkeypatch):
    monkeypatch.setenv("ROBOARC_TOKEN", f"{TOKEN}\r\n")  # As read from a file.
    async with serve_in_process(origins=[PAGE.upper() + "/"]) as served:
        monkeypatch.delenv("ROBOARC_TOKEN")
        yield served


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": PAGE},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example", "Origin": "http://127.0.0.1.rebound.example"},
    ],
    ids=str,
)
async def test_a_foreign_page_can_neither_start_cancel_nor_read(served, headers):
    run = served.host.runtime.start(one_step("demo.move", duration_ms=600_000, stop_ms=0))
    for reply in [
        await served.http.post("/runs", json=one_step_json(), headers=headers),
        await served.http.post(f"/runs/{run.run_id}/cancel", headers=headers),
        await served.http.get("/runs", headers=headers),
        await served.http.options("/runs", headers=headers),
    ]:
        assert (reply.status_code, list(reply.json())) == (403, ["detail"])
        assert "access-control-allow-origin" not in reply.headers
    assert (served.host.runtime.list_runs(), run.state) == ([run], "running")


async def test_a_foreign_page_cannot_open_a_websocket(served):
    assert await websocket_status(served.url, extra_headers=[("Origin", PAGE)]) == 403
    assert await websocket_status(served.url, extra_headers=[("Origin", served.url)]) == 101


@pytest.mark.parametrize("host", ["localhost:5173", "LOCALHOST", "[::1]:8000", "127.0.0.2"])
async def test_any_loopback_name_is_answered(served, host):
    assert (await served.http.get("/health", headers={"Host": host})).status_code == 200


@pytest.mark.parametrize(
    "given", [None, "", "Bearer", "Bearer wrong", f"Basic {TOKEN}", b"Bearer \xe9"]
)
async def test_without_the_token_nothing_is_answered(guarded, given):
    headers = {} if given is None else {"Authorization": given}
    for method, path in [("GET", "/health"), ("POST", "/stop"), ("GET", "/nowhere")]:
        reply = await guarded.http.request(method, path, headers=headers)
        assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")
    assert not guarded.host.arbiter.stopped
    assert await websocket_status(guarded.url, extra_headers=list(headers.items())) == 401


async def test_with_the_token_a_robot_may_go_by_any_name(guarded):
    headers = {"Authorization": f"bearer {TOKEN}", "Host": "robot.example"}
    assert (await guarded.http.get("/health", headers=headers)).status_code == 200
    async with guarded.client.follow_log() as updates:
        assert (await updates.receive()).log_id == guarded.host.log.id


async def test_the_client_does_not_keep_trying_a_wrong_token(guarded):
    async with Client(guarded.url, token="wrong") as client:
        with pytest.raises(Refused, match="ROBOARC_TOKEN"):
            async with client.follow_log() as updates:
                await updates.receive()


async def test_an_allowed_page_passes_the_preflight_and_still_needs_the_token(guarded):
    origin = {"Origin": PAGE}
    preflight = await guarded.http.options("/runs", headers=origin)
    assert preflight.is_success
    assert "Authorization" in preflight.headers["access-control-allow-headers"]
    for token, status in [("wrong", 401), (TOKEN, 201)]:
        headers = {**origin, "Authorization": f"Bearer {token}"}
        reply = await guarded.http.post("/runs", json=one_step_json(), headers=headers)
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (status, PAGE)


async def test_an_allowed_page_gives_a_websocket_its_token_as_a_subprotocol(guarded):
    page = {"extra_headers": [("Origin", PAGE)]}
    assert await websocket_status(guarded.url, subprotocols=["bearer", "wrong"], **page) == 401
    async with websocket(guarded.url, "/events", subprotocols=["bearer", TOKEN], **page) as reader:
        assert reader.subprotocol == "bearer"


async def test_a_page_encodes_a_token_that_a_subprotocol_cannot_hold(monkeypatch):
    monkeypatch.setenv("ROBOARC_TOKEN", "a/b,(c)???>>=")
    offers = {
        "base64url.YS9iLChjKT8_Pz4-PQ": 101,
        "base64url.YS9iLChjKT8_Pz4-": 401,
        "base64url.": 401,
    }
    async with serve_in_process() as served:
        for offer, status in offers.items():
            assert await websocket_status(served.url, subprotocols=["bearer", offer]) == status


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "", "192.0.2.1", "robot.example"])
def test_any_address_but_loopback_needs_a_token(address, monkeypatch):
    monkeypatch.setenv("ROBOARC_TOKEN", "  ")
    with pytest.raises(RoboArcError, match="Set ROBOARC_TOKEN"):
        listen(address, 0)


def test_a_token_that_no_header_can_carry_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv("ROBOARC_TOKEN", "sésame ouvre-toi")
    with pytest.raises(RoboArcError, match="printable ASCII") as refusal:
        listen("127.0.0.1", 0)
    assert "ouvre" not in str(refusal.value)


@pytest.mark.parametrize(
    "origin", ["*", "null", "localhost:5173", "http://*.example", f"{PAGE}/app"]
)
def test_only_a_whole_origin_can_be_allowed(origin):
    with pytest.raises(RoboArcError, match="is not an origin"):
        listen("127.0.0.1", 0, [origin])
