import json

import pytest

from roboarc.engine.recording import Recording
from roboarc.engine.rule_files import load_rules
from roboarc.engine.rules import RuleSet
from roboarc.errors import RoboArcError


def recording(tmp_path, *lines):
    path = tmp_path / "feed.ndjson"
    texts = [
        line if isinstance(line, str) else json.dumps({"t": "sense", **line}) for line in lines
    ]
    path.write_bytes(b"\xef\xbb\xbf" + "\r\n\r\n".join(texts).encode())
    return Recording(path)


def test_lines_are_due_by_their_stamps_and_other_blocks_only_mark_time(tmp_path):
    feed = recording(
        tmp_path,
        {"ts": 100, "doa": 1, "later": 0},
        {"ts": 102, "rms": 0.5},
        {"t": "new", "ts": 105},
    )
    assert [snapshot["doa"] for snapshot in feed.due(1.99)] == [1]
    assert [(snapshot["doa"], snapshot["rms"]) for snapshot in feed.due(2.01)] == [(None, 0.5)]
    assert (feed.due(9), feed.length_s) == ([], 5)


def test_a_clock_that_stepped_back_is_bridged_by_the_ticks(tmp_path):
    feed = recording(
        tmp_path, {"ts": 5000, "tick": 1}, {"ts": 20, "tick": 51}, {"ts": 22, "tick": 151}
    )
    assert feed.length_s == 3


def test_each_rule_whose_field_is_not_recorded_is_named(tmp_path):
    feed = recording(tmp_path, {"ts": 0, "pat": None, "rms": 0.1})
    sound, words = feed.warnings(load_rules(None, None))
    assert "'look-toward-sound' tests 'rms_ratio'" in sound
    assert sound.endswith("it is worked out from 'rms'")
    assert "'greet-when-addressed' tests 'transcript'" in words
    assert words.endswith("it stays absent")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"t":"sense","ts":1,"do', "line 3 is not a block"),
        ("[]", "must be an object, not a list"),
        ("[" * 100_000, "line 3"),
        ({"tick": 2}, "ts: this key is missing"),
        ({"ts": 1, "doa": "left"}, "'doa' must be a number, not 'left'"),
        ({"ts": 1e9}, "seven days"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_line_is_named(tmp_path, line, words):
    with pytest.raises(RoboArcError) as refusal:
        recording(tmp_path, {"ts": 0}, line)
    assert words in str(refusal.value)


def test_a_feed_without_senses_is_refused(tmp_path):
    with pytest.raises(RoboArcError, match="no sense block"):
        recording(tmp_path, {"t": "rule", "ts": 0})


def test_stamps_in_milliseconds_are_refused_and_a_misspelt_type_is_named(tmp_path):
    with pytest.raises(RoboArcError, match="not in milliseconds"):
        recording(tmp_path, {"ts": 1790000000000})
    [warning] = recording(tmp_path, {"ts": 1}, {"t": "Sense", "ts": 2}).warnings(RuleSet())
    assert "skipped the block type 'Sense'" in warning
