"""Writes a fleet's file with no Temporal in it, and gives its robots something to do."""

import socket
from contextlib import contextmanager

from tests.helpers.support import wait_until
from tests.helpers.workflows import one_step_json

DRIVE = one_step_json("demo.move", duration_ms=500_000, stop_ms=0)
TOKEN = "a-token-that-is-long-enough-for-a-host"


def fleet_file(folder, **urls):
    """Return the file's path. The token of `rosie` is in ROSIE_TOKEN, and so on."""
    tables = (
        f'[robots.{name}]\nurl = "{url}"\ntoken_env = "{name.upper()}_TOKEN"\n'
        for name, url in urls.items()
    )
    (path := folder / "fleet.toml").write_text("".join(tables))
    return path


def drive_afresh(host):
    """End whatever an earlier test left on a host, and have its robot drive."""
    host.http.post("/stop")
    wait_until(lambda: host.verdict() == "confirmed")
    host.http.post("/resume")
    host.start(DRIVE)


@contextmanager
def closed_port():
    """Yield the URL of a port that is ours, and that refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
