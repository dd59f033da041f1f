"""Tables through a host: over HTTP, with --connect, and from its store."""

import json

import pytest

from tests.helpers.served import serve_process
from tests.helpers.support import call, roboarc, wait_until
from tests.tables.racks import ITEMS, WRITTEN, at_slot_2, long_table, rack, rows_of, save

NO_LOOP = {
    "workflow": {"id": "w", "type": "wait", "duration_ms": 0},
    "outputs": {"all": "inputs.tubes"},
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store") / "robot.db"


@pytest.fixture(scope="module")
def host(store):
    with serve_process("--store", store) as served:
        yield served


def start(host, document):
    return host.start(document, **{"input.tubes": json.dumps(ITEMS)})


def test_ten_thousand_rows_go_to_a_host_and_come_back(host, tmp_path):
    given, out = save(tmp_path, rack(**NO_LOOP), long_table(10_000)), tmp_path / "out.csv"
    done = roboarc("run", *given, "--connect", host.url, "--csv", out)
    assert done.returncode == 0, done.stderr
    assert rows_of(out.read_bytes()) == rows_of(long_table(10_000).encode())
    run_id = json.loads(done.stdout.splitlines()[0])["run_id"]
    assert host.http.get(f"/runs/{run_id}/output.csv").content == out.read_bytes()


def test_a_table_past_the_hosts_limit_says_so_and_keeps_the_old_file(host, tmp_path):
    given = save(tmp_path, table=long_table(10_000, id_chars=90))
    (out := tmp_path / "out.csv").write_text("yesterday")
    done = roboarc("run", *given, "--connect", host.url, "--csv", out)
    assert (done.returncode, out.read_text()) == (2, "yesterday")
    assert "a host's limit is 1,048,576" in done.stderr


def test_a_run_has_a_table_once_it_has_ended_and_the_store_keeps_it(host):
    run_id = start(host, rack(at_slot_2({"type": "wait", "duration_ms": 60_000})))
    path = f"/runs/{run_id}/output.csv"
    assert host.http.get(path).status_code == 409
    wait_until(lambda: '"node_id":"then"' in host.http.get(f"/runs/{run_id}/events").text)
    host.http.post(f"/runs/{run_id}/cancel")
    host.result(run_id)
    reply = host.http.get(path)
    assert reply.headers["Content-Type"] == "text/csv; charset=utf-8"
    _, first, last = rows_of(reply.content)
    assert first == ["007", "1", "2.5"]
    assert last[0].startswith(f"INCOMPLETE: {run_id} ended canceled")
    assert host.http.delete("/runs").json()["cleared"]
    assert host.http.get(path).content == reply.content
    assert host.http.get("/runs/run-0/output.csv").status_code == 404


def test_one_of_several_lists_is_chosen_by_name(host):
    run_id = start(host, rack(outputs={"done": "each.collected", "asked": "inputs.tubes"}))
    host.result(run_id)
    assert "Choose from done, asked" in host.http.get(f"/runs/{run_id}/output.csv").json()["detail"]
    assert host.http.get(f"/runs/{run_id}/output.csv?output=asked").content == WRITTEN


def test_runs_gives_the_same_table_from_a_host_and_from_its_store(host, store):
    host.result(start(host, rack()))
    host.result(run_id := start(host, rack(id="other", outputs={"sum": {"value": -2}})))
    flags = ["runs", "--csv", "--workflow", "other"]
    table = call(*flags, "--connect", host.url).stdout_bytes
    row = dict(zip(*rows_of(table), strict=True))
    assert (row["run_id"], row["state"], row["outputs.sum"]) == (run_id, "succeeded", "-2")
    assert json.loads(row["inputs.tubes"]) == ITEMS
    wait_until(lambda: call(*flags, "--store", store).stdout_bytes == table)


@pytest.mark.parametrize("path", ["/runs", "/workflows/validate"])
def test_a_deep_list_gets_a_short_refusal(host, path):
    deep = "[" * 10_000 + "]" * 10_000
    body = f'{{"workflow": {json.dumps(rack())}, "inputs": {{"tubes": {deep}}}}}'
    for reply in (
        host.http.post(f"{path}?input.tubes={deep}", json=rack()),
        host.http.post(f"{path}?inputs=body", content=body),
    ):
        assert reply.status_code == 422
        assert "nested too deeply" in reply.text
        assert len(reply.text) < 200


def test_inputs_are_in_the_query_or_in_the_body_but_not_in_both(host):
    body = {"workflow": rack(), "inputs": {"tubes": "[]"}}
    assert host.http.post("/runs?inputs=body", json=body).status_code == 201
    assert host.http.post("/runs?inputs=body&input.tubes=[]", json=body).status_code == 422
    assert host.http.post("/runs?inputs=body", json={"inputs": {}}).status_code == 422
