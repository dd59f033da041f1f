import gc
import signal
import socket
import ssl

import httpx
import pytest
import trio
import trio.testing

from roboarc.service.transport.server import tls_context
from tests.helpers.certificates import certificate
from tests.helpers.served import environment, serve_in_process, serve_process
from tests.helpers.support import call, eventually, roboarc
from tests.helpers.workflows import json_lines, save, wait


def test_a_run_is_started_over_https_and_followed_over_wss(tmp_path):
    cert, key = certificate(tmp_path)
    with serve_process("--tls-cert", cert, "--tls-key", key) as host:
        url = httpx.URL(host.url)
        assert url.scheme == "https"
        with socket.create_connection((url.host, url.port)) as stalled:
            stalled.sendall(b"\x16\x03\x01")  # A handshake that goes no further.
            with pytest.raises(httpx.TransportError):
                httpx.get(url.copy_with(scheme="http"), trust_env=False)
            run = ("run", save(tmp_path, wait("w", 100)), "--connect", host.url)
            untrusted = roboarc(*run, env=environment())
            assert (untrusted.returncode, "SSL_CERT_FILE" in untrusted.stderr) == (2, True)
            ran = roboarc(*run, env=environment(SSL_CERT_FILE=str(cert)))
            assert json_lines(ran.stdout)[-1]["data"]["state"] == "succeeded"
            host.process.send_signal(signal.SIGINT)
            assert host.process.wait(30) == 0
        assert "dropped" not in host.stderr()


def test_files_that_will_not_do_are_refused_by_name(tmp_path):
    def refusal(cert, key=None):
        refused = call(
            "serve", "--port=0", "--tls-cert", cert, *(["--tls-key", key] if key else [])
        )
        assert refused.exit_code == 2
        return refused.stderr

    cert, key = certificate(tmp_path)
    assert "give both" in refusal(cert)
    assert "none.key" in refusal(cert, tmp_path / "none.key")
    assert "both in PEM" in refusal(key, cert)
    assert "is not the key of" in refusal(cert, certificate(tmp_path, "other")[1])
    assert "without a passphrase" in refusal(*certificate(tmp_path, "locked", "a secret"))


@pytest.mark.parametrize(
    ("has_tls", "connection", "reads"),
    [
        (True, "close", {3}),
        (True, "keep-alive", {13, 14}),
        (False, "close", {5, 6}),
        (False, "keep-alive", {17, 18}),
    ],
)
async def test_a_new_connection_and_its_handshake_count_against_the_rate_of_reads(
    tmp_path, mock_clock, has_tls, connection, reads
):
    """The clock stands still, so only the first burst is served."""

    async def keep_reading():
        while True:
            replies.append(await served.http.get("/health", headers={"Connection": connection}))

    replies, tls = [], tls_context(*certificate(tmp_path)) if has_tls else None
    async with serve_in_process(tls=tls) as served:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_reading)
            await trio.testing.wait_all_tasks_blocked(0.2)
            nursery.cancel_scope.cancel()
        mock_clock.rate = 1
    assert len(replies) in reads


async def test_a_closed_connection_is_freed_without_the_collector(tmp_path):
    def ours():
        return [o for o in gc.get_objects() if type(o) is ssl.SSLObject and o.context is tls]

    tls = tls_context(*certificate(tmp_path))
    async with serve_in_process(tls=tls) as served:
        gc.disable()
        try:
            await served.http.get("/health")
            assert ours()
            await served.http.aclose()
            await eventually(lambda: not ours(), patience_s=10)
        finally:
            gc.enable()
