"""Bad input gets one message with the file, the place and the cause, and moves nothing."""

import json

import pytest

from roboarc.cli.hosts import local_run
from tests.helpers.support import call
from tests.helpers.workflows import document, save, sequence, step, wait

GOOD = json.dumps(document(step("go", "demo.move")))


@pytest.fixture(autouse=True)
def no_robot(monkeypatch):
    monkeypatch.setattr(
        local_run, "open_process_host", lambda *_, **__: pytest.fail("it was opened")
    )


def refusal(*arguments):
    done = call(*arguments)
    assert done.exit_code == 2
    return done.stderr


@pytest.mark.parametrize("verb", ["validate", "run", "simulate", "rehearse"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD[:-1].encode(), "bad.json:1:157: not valid JSON"),
        (GOOD.encode("utf-16"), "Save the file with the UTF-8 encoding"),
        (GOOD.replace('"name"', '"name": "x", "name"').encode(), "name: this key is given twice"),
        (json.dumps(document(sequence(wait("a", 1), wait("a", 2)))).encode(), "node 'a', id: two"),
        (GOOD.replace("demo.move", "demo.mvoe").encode(), "Did you mean 'demo.move'?"),
        (b'{"workflow":' * 100_000, "nested too deeply"),
    ],
    ids=["cut short", "utf-16", "duplicate key", "duplicate id", "misspelt", "deep"],
)
def test_a_bad_file(tmp_path, verb, content, message):
    path = tmp_path / "bad.json"
    path.write_bytes(content)
    said = refusal(verb, path)
    assert str(path) in said
    assert message in said


def test_a_huge_file(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(100 * 2**20)
    assert "huge.json: the file is larger than the limit" in refusal("run", file.name)


def test_a_missing_file_and_a_folder(tmp_path):
    assert "gone.json: cannot read it: No such file" in refusal("run", tmp_path / "gone.json")
    assert "Is a directory" in refusal("run", tmp_path)


def test_an_invalid_workflow_gives_a_program_the_report(tmp_path):
    report = json.loads(refusal("run", save(tmp_path, step("go", "demo.move", duration_ms=-1))))
    assert [(i["code"], i["path"]) for i in report["issues"]] == [
        ("invalid_input", "node:go.args.duration_ms")
    ]


def test_another_profile_that_has_the_capability_is_named(tmp_path):
    path = save(tmp_path, step("go", "navigation.goto_location", target="home"))
    assert "It is there with --profile tiago-sim" in refusal("validate", path)


def test_a_trace_that_cannot_be_written(tmp_path):
    path = save(tmp_path, wait("a", 1))
    assert "cannot write the trace there" in refusal(
        "run", path, "--trace", tmp_path / "no/t.jsonl"
    )
    assert "would overwrite" in refusal("run", path, "--trace", path)
    assert json.loads(path.read_text())["id"] == "test"


def test_a_refused_run_leaves_an_older_trace_alone(tmp_path):
    trace = tmp_path / "trace.jsonl"
    trace.write_text("yesterday\n")
    refusal("run", save(tmp_path, step("go", "demo.nothing")), "--trace", trace)
    assert trace.read_text() == "yesterday\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--profile", "mokc"], "Did you mean 'mock'?"),
        (["--cancel-after-ms", "-1"], "--cancel-after-ms"),
        (["--set", "who"], "give NAME=VALUE"),
        (["--set", "who=Ada"], "There is no input 'who'"),
    ],
)
def test_a_bad_flag(tmp_path, flags, message):
    assert message in refusal("run", save(tmp_path, wait("a", 1)), *flags)


@pytest.mark.parametrize(
    ("content", "message"), [("speed = ", "not valid TOML"), ("speed = 1", "no setting 'speed'")]
)
def test_bad_settings(tmp_path, content, message):
    settings = tmp_path / "robot.toml"
    settings.write_text(content)
    said = refusal("run", save(tmp_path, wait("a", 1)), "--profile-config", settings)
    assert f"{settings}: " in said
    assert message in said


def test_a_misspelt_verb():
    assert "Did you mean 'rehearse'?" in refusal("reherse")


def test_a_file_name_cannot_steer_the_terminal(tmp_path):
    assert "\x1b" not in refusal("run", tmp_path / "\x1b]0;title\x07.json")
