"""`resubmit --remaining --store`, on runs that a release was killed in the middle of.

`store-1-loops` has two, each in its third lap of four: `patrol`, a version 2 `repeat` of drives,
and `rack`, a version 3 `for_each` of weighings that ends with a question.
"""

import json

import pytest

from roboarc.cli.hosts import local_run
from tests.helpers.support import call, roboarc
from tests.helpers.workflows import json_lines
from tests.stored.copies import with_a_wal


def copy_of(name, folder):
    """Return the flag for a copy of a store, and its runs' ids by their workflows'."""
    store = ("--store", with_a_wal(name, folder))
    runs = json.loads(call("runs", "--json", *store).stdout)
    return store, {run["workflow_id"]: run["run_id"] for run in runs}


def look_at_the_robot(store):
    for verb in (["release", "arm"], ["release", "base"], ["resume"]):
        call(*verb, *store)


def laps_of(node_id, done):
    started = (each for each in json_lines(done.stdout) if each["type"] == "node.started")
    return [each["data"]["iteration"] for each in started if each["node_id"] == node_id]


def test_plans_and_refusals_open_no_robot_and_lift_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(local_run, "open_process_host", lambda *_, **__: pytest.fail("opened"))
    store, ids = copy_of("store-1", tmp_path)

    def plan(name):
        return json.loads(call("resubmit", ids[name], "--plan", "--json", *store).stdout)

    assert (plan("far")["checkpoint"], plan("far")["choices"]) == (None, [])
    assert plan("stored-3")["checkpoint"] == "repeat-7"
    for name, why in [("stuck-arm", "- 'reach' (demo.stuck"), ("near", "is paused in the queue")]:
        refused = call("resubmit", ids[name], "--remaining", "--unfinished=skip", *store)
        assert (refused.exit_code, why in refused.stderr) == (2, True)
    standing = call("release", "head", *store).stdout
    assert ("base is in quarantine" in standing, "is latched" in standing) == (True, True)


def test_a_version_2_loop_goes_on_once_the_crash_has_been_looked_at(tmp_path):
    store, ids = copy_of("store-1-loops", tmp_path)
    refused = roboarc("resubmit", ids["patrol"], "--remaining", *store)
    assert (refused.returncode, refused.stdout) == (2, "")
    for advice in ("release base", "resume"):
        assert f"roboarc {advice} --store {store[1]}" in refused.stderr
    look_at_the_robot(store)
    done = roboarc("resubmit", ids["patrol"], "--remaining", *store)
    assert (done.returncode, laps_of("drive", done)) == (0, [3, 4])


@pytest.mark.parametrize(
    ("choice", "laps", "third"), [("redo", [3, 4], 12.14), ("skip", [4], None)]
)
def test_a_version_3_loop_keeps_what_it_had_collected(tmp_path, choice, laps, third):
    store, ids = copy_of("store-1-loops", tmp_path)
    look_at_the_robot(store)
    flags = ("--remaining", "--unfinished", choice, "--answer", "taken=yes")
    done = roboarc("resubmit", ids["rack"], *flags, *store)
    assert (done.returncode, laps_of("weigh", done)) == (0, laps)
    assert json_lines(done.stdout)[-1]["data"]["output"] == {"grams": [12.37, 12.74, third, 12.51]}
