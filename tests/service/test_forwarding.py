"""A proxy would let anybody reach a host that trusts loopback."""

import socket
import subprocess
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import httpx

from tests.helpers.served import serve_process, stalled_reader
from tests.helpers.support import free_port, require_program, wait_until
from tests.helpers.workflows import one_step_json

UPGRADE = "proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade;"
SETTINGS = {
    "bare": "",
    "host": "proxy_http_version 1.1; proxy_set_header Host robot.example;",
    "real-ip": "proxy_http_version 1.1; proxy_set_header X-Real-IP $remote_addr;",
    "websocket": f"{UPGRADE} proxy_set_header Connection upgrade;",
    "usual": f"""{UPGRADE} proxy_set_header Connection $http_connection;
        proxy_set_header Host $http_host; proxy_set_header X-Forwarded-For $remote_addr;""",
}
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


@contextmanager
def nginx(folder, host_url):
    """Yields a client of an nginx that forwards /NAME/ to the API, with each of SETTINGS."""
    address = ("127.0.0.1", free_port())
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    locations = "".join(
        f"location /{name}/ {{ proxy_pass {host_url}/api/v1/; {settings} }}"
        for name, settings in SETTINGS.items()
    )
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}"
        f"http {{ access_log off; {temporary}"
        f"server {{ listen 127.0.0.1:{address[1]}; {locations} }} }}"
    )

    def is_listening():
        assert process.poll() is None, "nginx exited"
        with socket.socket() as caller:
            return caller.connect_ex(address) == 0

    with subprocess.Popen([require_program("nginx"), "-p", folder, "-c", "nginx.conf"]) as process:
        try:
            wait_until(is_listening)
            url = f"http://127.0.0.1:{address[1]}"
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield client
        finally:
            process.kill()


def test_nginx_cannot_reach_a_host_with_no_token_and_direct_clients_can(tmp_path):
    with serve_process() as host, nginx(tmp_path, host.url) as proxy:
        replies = [proxy.get("/usual/events", headers=HANDSHAKE)]
        for name in SETTINGS:
            replies += [
                proxy.post(f"/{name}/runs", json=one_step_json()),
                proxy.get(f"/{name}/runs"),
            ]
        for reply in replies:
            assert reply.status_code == 403, reply.url
            assert "Set ROBOARC_TOKEN" in reply.json()["detail"]
        assert host.http.get("/runs").json()["runs"] == []

        health = f"{host.url}/api/v1/health"
        with build_opener(ProxyHandler({})).open(health), stalled_reader(host.url, "/events"):
            for version in ("--http1.1", "--http2"):
                curl = [require_program("curl"), "-fsS", "--noproxy", "*", version, health]
                subprocess.run(curl, check=True)


def test_with_a_token_nginx_may_forward(tmp_path):
    token = {"Authorization": "Bearer secret"}
    with serve_process(env={"ROBOARC_TOKEN": "secret"}) as host, nginx(tmp_path, host.url) as proxy:
        for name in SETTINGS:
            assert proxy.post(f"/{name}/runs", json=one_step_json()).status_code == 401
            assert (
                proxy.post(f"/{name}/runs", json=one_step_json(), headers=token).status_code == 201
            )
        with proxy.stream("GET", "/usual/events", headers=HANDSHAKE | token) as reply:
            assert reply.status_code == 101


async def test_the_signs_of_other_proxies_are_refused_too(served):
    for headers in [
        {"Forwarded": "for=192.0.2.1"},
        {"x-forwarded-proto": "https"},
        {"Via": "1.1 Caddy"},
        {"CF-Connecting-IP": "192.0.2.1"},
        {"True-Client-IP": "192.0.2.1"},
        {"X-Original-URL": "/"},
        {"Sec-Fetch-Site": "same-origin", "Referer": "https://robot.example/"},
    ]:
        for reply in [
            await served.http.post("/runs", json=one_step_json(), headers=headers),
            await served.http.get("/events", headers=HANDSHAKE | headers),
        ]:
            assert (reply.status_code, "proxy" in reply.json()["detail"]) == (403, True), headers
    assert not served.host.runtime.list_runs()
