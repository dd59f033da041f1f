"""A lab's rack and a clinic's round run from their files alone, beside a stand-in building."""

import shutil

from tests.helpers.json_server import JsonServer
from tests.helpers.served import serve_process
from tests.helpers.support import require_module, roboarc, wait_until


class Building(JsonServer):
    def __init__(self):
        super().__init__()
        self.requests = []

    def answer(self, request, body):
        self.requests.append((request.path, body))
        return 200, {}


def test_both_lists_of_a_rack_give_the_same_results(shared, tmp_path):
    lab, results = shared / "samples/day/lab", tmp_path / "results.csv"
    for name in ("samples.csv", "samples-semicolons.csv"):
        flags = ["--set", f"vials=@{lab / name}", "--csv", results]
        assert roboarc("simulate", lab / "rack.yaml", *flags).returncode == 0
        assert results.read_text("utf-8-sig").splitlines() == [
            "id,grams,problem",
            "007,12.37,",
            "V-02,12.74,",
            "V-03,12.14,off_target",
        ]
        results.unlink()


def test_a_round_opens_its_door_and_a_stop_is_told(shared, tmp_path):
    require_module("mujoco")
    require_module("apprise")
    clinic = shutil.copytree(shared / "samples/day/clinic", tmp_path / "clinic")
    flags = ["--profile=tiago-sim", "--profile-config=site.toml", "--rules=rules.toml"]
    with Building() as building:
        site = (clinic / "site.toml").read_text().replace("8099", str(building.port))
        (clinic / "site.toml").unlink()
        (clinic / "site.toml").write_text(site)
        with serve_process(*flags, "--workflows=.", cwd=clinic) as host:
            run_id = host.start(None, workflow="round", **{"input.wards": '["home"]'})
            [prompt] = wait_until(lambda: host.http.get("/prompts").json())
            assert roboarc("answer", prompt["id"], "Taken", "--connect", host.url).returncode == 0
            visits = host.result(run_id)["output"]["visits"]
            assert roboarc("stop", "--connect", host.url).returncode == 0
            wait_until(lambda: len(building.requests) > 1)
    assert visits == [{"ward": "home", "answer": "Taken", "problem": None}]
    door, (path, alert), *_ = building.requests
    assert (door, path) == (("/doors/home/open", None), "/alerts")
    assert alert["title"] == "Rosie: Stopped: confirmed"
