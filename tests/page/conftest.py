import json

import pytest

from tests.helpers.served import serve_process
from tests.helpers.support import wait_until
from tests.page.browser import chromium
from tests.page.hosts import INTERLOCK, TOKENS, WORKFLOWS


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while it is open, no other test could run asyncio."""
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    for at, (name, workflow) in enumerate(WORKFLOWS.items()):
        (folder / f"w{at}.json").write_text(json.dumps(workflow | {"id": f"w{at}", "name": name}))
    (folder / "settings.toml").write_text(INTERLOCK)
    return ["--workflows", folder, "--profile-config", folder / "settings.toml"]


@pytest.fixture(scope="module")
def shared_host(flags):
    with serve_process(*flags, "--alive", env=TOKENS) as served:
        yield served


@pytest.fixture
def host(shared_host):
    """Each test finds it idle, with the door closed and nothing latched."""
    http = shared_host.http
    http.post("/senses", json={"door_open": False})
    wait_until(lambda: http.post("/resume").status_code == 200)
    yield shared_host
    http.post("/stop")
    unfinished = "/runs?state=queued,running,pausing,paused,canceling"
    for run in http.get(unfinished).json()["runs"]:
        http.post(f"/runs/{run['run_id']}/cancel")
    wait_until(lambda: not http.get(unfinished).json()["runs"])
