import re
from datetime import datetime

from roboarc.workflow.files import bundled
from tests.helpers.support import roboarc
from tests.helpers.workflows import json_lines, save, sequence, step, wait


def simulate(folder, *arguments):
    trace = folder / "trace.jsonl"
    return roboarc("simulate", *arguments, "--trace", trace), trace.read_text()


def seconds_in(records):
    stamps = [datetime.fromisoformat(record["timestamp"]) for record in records]
    return [(stamp - stamps[0]).total_seconds() for stamp in stamps]


def test_a_day_of_waiting_takes_no_time_and_is_stamped_as_a_day(tmp_path):
    done, trace = simulate(tmp_path, save(tmp_path, wait("day", 86_400_000)))
    assert (done.returncode, done.stdout, seconds_in(json_lines(trace))[-1]) == (0, "", 86_400)


def test_every_run_gives_the_same_trace_but_for_ids_and_start_time(tmp_path):
    def story():
        _, trace = simulate(tmp_path, bundled()["delivery"])
        timeless = re.sub(r'(run|inv)-[0-9a-f]{32}|"timestamp":"[^"]*"', "", trace)
        return timeless, seconds_in(json_lines(trace))

    assert story() == story() == story()


def test_a_cancel_is_timed_in_virtual_time(tmp_path):
    path = save(tmp_path, step("go", "demo.move", duration_ms=60_000, stop_ms=250))
    done, trace = simulate(tmp_path, path, "--cancel-after-ms", 30_000)
    assert (done.returncode, done.stderr) == (1, "roboarc: the run ended canceled\n")
    assert seconds_in(json_lines(trace))[-1] == 30.25


def test_the_simulated_point_reports_its_poses_and_keeps_its_place(tmp_path):
    there = step("there", "simulation.navigate", target_x=2, target_y=4, duration_ms=20)
    back = step("back", "simulation.navigate", target_x=0, target_y=0, duration_ms=20)
    records = json_lines(simulate(tmp_path, save(tmp_path, sequence(there, back)))[1])
    poses = [record["data"]["position"] for record in records if record["kind"] == "robot.pose"]
    states = [record["data"]["state"] for record in records if record["kind"] == "action.state"]
    assert poses == [[1, 2, 0], [2, 4, 0], [1, 2, 0], [0, 0, 0]]
    assert states == ["accepted", "executing", "succeeded"] * 2
