"""A verb imports only what it needs, so that it starts quickly."""

import re

import pytest

from tests.helpers.served import environment
from tests.helpers.support import roboarc
from tests.helpers.workflows import save, wait


def imported_by(*arguments):
    done = roboarc(*arguments, env=environment(PYTHONPROFILEIMPORTTIME="1"))
    assert done.returncode == 0, done.stderr
    return set(re.findall(r"^import time:.*\| +(\S+)$", done.stderr, re.MULTILINE))


@pytest.mark.parametrize("verb", ["stop", "resubmit", "sense", "behavior"])
def test_a_verb_that_calls_a_host_imports_no_sqlite_and_no_server(verb):
    assert imported_by(verb, "--help") & {"httpx", "sqlite3", "quart"} == {"httpx"}


def test_a_run_imports_sqlite_only_for_a_store_and_no_engine_or_client(tmp_path):
    path = save(tmp_path, wait("pause", 1))
    heavy = {"sqlite3", "roboarc.engine.loop", "httpx", "quart", "prometheus_client"}
    assert imported_by("run", path) & heavy == set()
    assert imported_by("run", path, "--store", tmp_path / "robot.db") & heavy == {"sqlite3"}
