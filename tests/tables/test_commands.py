"""Tables through the command, with the robot in its own process."""

import signal
import subprocess
import sys

import pytest

from tests.helpers.support import ROBOARC, call, roboarc, wait_until
from tests.helpers.workflows import json_lines
from tests.tables.racks import TUBES, WRITTEN, at_slot_2, rack, rows_of, save

DEEP = "[" * 20_000 + "]" * 20_000
TWO_LISTS = {"done": "each.collected", "asked": "inputs.tubes"}


def test_each_list_goes_to_the_file_that_names_it_and_text_may_begin_with_an_at(tmp_path):
    inputs = {"tubes": TUBES, "who": {"type": "string"}}
    given = save(
        tmp_path, rack(inputs=inputs, outputs={"done": "each.collected", "by": ["inputs.who"]})
    )
    flags = ["--set", "who=@ada", "--csv", "done=a.csv", "--csv", "by=b.csv"]
    assert roboarc("simulate", *given, *flags, cwd=tmp_path).returncode == 0
    assert (tmp_path / "a.csv").read_bytes() == WRITTEN
    assert rows_of((tmp_path / "b.csv").read_bytes()) == [["by"], ["'@ada"]]


def test_a_failed_run_keeps_its_rows_and_says_that_it_is_incomplete(tmp_path):
    given = save(tmp_path, rack(at_slot_2({"type": "fail", "reason": "spilt"})))
    out = tmp_path / "out.csv"
    assert roboarc("simulate", *given, "--csv", out).returncode == 1
    _, first, last = rows_of(out.read_bytes())
    assert first == ["007", "1", "2.5"]
    assert last[0].startswith("INCOMPLETE: run-")
    assert "ended failed" in last[0]


def test_earlier_results_are_kept_until_a_run_has_succeeded(tmp_path):
    (out := tmp_path / "out.csv").write_bytes(b"id\nyesterday\n")
    given = save(tmp_path, rack({"type": "fail", "reason": "spilt"}))
    first, second = (roboarc("run", *given, "--csv", out) for _ in range(2))
    assert "is now in" in first.stderr
    assert second.stderr.startswith("roboarc: the run ended failed")
    for _ in range(2):
        assert roboarc("simulate", *save(tmp_path), "--csv", out).returncode == 0
    files = {each.name: each.read_bytes() for each in tmp_path.glob("out*")}
    assert files == {"out.csv": WRITTEN, "out.earlier-1.csv": b"id\nyesterday\n"}


def test_what_remains_of_a_run_gives_the_whole_table(tmp_path):
    given = save(tmp_path, rack(at_slot_2({"type": "ask", "text": "?", "choices": ["go"]})))
    flags = ["--store", tmp_path / "lab.db", "--csv", out := tmp_path / "out.csv"]
    cut = roboarc("run", *given, *flags, "--cancel-after-ms", 200)
    assert b"INCOMPLETE" in out.read_bytes()
    run_id = json_lines(cut.stdout)[0]["run_id"]
    assert roboarc("resubmit", run_id, "--remaining", *flags, "--answer", "then=go").returncode == 0
    assert out.read_bytes() == WRITTEN


@pytest.mark.parametrize(
    ("number", "rows", "words"),
    [(signal.SIGTERM, 1, "ended canceled"), (signal.SIGKILL, 0, "has not been seen to end")],
)
def test_a_run_that_is_ended_leaves_no_table_that_looks_whole(tmp_path, number, rows, words):
    given = save(tmp_path, rack(at_slot_2({"type": "wait", "duration_ms": 60_000})))
    (out := tmp_path / "out.csv").write_bytes(WRITTEN)
    with subprocess.Popen([ROBOARC, "run", *given, "--csv", out], stdout=subprocess.PIPE) as run:
        next(line for line in run.stdout if b'"node_id":"then"' in line)
        wait_until(lambda: b"INCOMPLETE" in out.read_bytes())
        run.send_signal(number)
        run.communicate()
    _, *kept, last = rows_of(out.read_bytes())
    assert len(kept) == rows
    assert words in last[0]


def test_rows_that_the_disk_does_not_take_are_printed(tmp_path):
    done = roboarc("simulate", *save(tmp_path), "--csv", "/dev/full")
    assert done.returncode == 1
    assert "Its rows are:\nid,slot,mass\n007,1,2.5\n" in done.stderr


@pytest.mark.parametrize(
    ("outputs", "flags", "words"),
    [
        (None, ["--csv", "tubes.csv"], "would overwrite"),
        (None, ["--csv", "rack.json"], "would overwrite"),
        (None, ["--csv", "old.csv", "--trace", "old.csv"], "would overwrite"),
        (None, ["--csv", "nowhere/out.csv"], "cannot write there"),
        (None, ["--trace", "tubes.csv"], "would overwrite"),
        ({"n": {"value": 1}}, ["--csv", "old.csv"], "no output that is a list"),
        (TWO_LISTS, ["--csv", "old.csv"], "Choose from done, asked"),
        (TWO_LISTS, ["--csv", "don=old.csv"], "no output 'don' is a list"),
        (TWO_LISTS, ["--csv", "done=old.csv", "--csv", "asked=old.csv"], "would overwrite"),
    ],
)
def test_a_table_that_cannot_be_written_is_refused_first(
    tmp_path, monkeypatch, outputs, flags, words
):
    monkeypatch.chdir(tmp_path)
    given = save(tmp_path, rack(outputs=outputs) if outputs else None)
    (tmp_path / "old.csv").write_text("yesterday")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = call("run", *given, *flags)
    assert (done.exit_code, done.stdout) == (2, "")
    assert words in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("verb", ["validate", "rehearse", "simulate", "run"])
def test_each_verb_names_the_file_and_the_cell(tmp_path, verb):
    done = call(verb, *save(tmp_path, table="id,slot,mass\na,x,1"))
    assert done.exit_code == 2
    assert "tubes.csv: row 2, column B ('slot'): it must be an integer" in done.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (DEEP, "nested too deeply"),
        ("[" * 900 + "]" * 900, "nested too deeply"),
        ("[{id: 1}]", "is not valid JSON"),
        ("tubes.csv", "--set tubes=@file.csv"),
        ("@missing.csv", "missing.csv: cannot read it"),
    ],
    ids=range(5),
)
def test_a_bad_list_gets_a_short_refusal(tmp_path, text, words):
    done = call("validate", save(tmp_path)[0], "--set", f"tubes={text}")
    assert done.exit_code == 2
    assert words in done.stderr
    assert len(done.stderr) < 300


def test_a_run_with_no_table_imports_no_code_for_them(tmp_path):
    # Python's own `importlib.metadata` imports csv, so it is forgotten after that.
    program = """if True:
        import atexit, importlib.metadata, sys
        sys.modules.pop("csv", None)
        atexit.register(lambda: print([m for m in sys.modules if m == "csv" or ".tables" in m]))
        import roboarc.__main__
    """
    command = [sys.executable, "-c", program, "simulate", save(tmp_path)[0], "--set", "tubes=[]"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == "[]\n"
