import random

import msgspec
import pytest

from roboarc.agent.cues import Block, CueReader, blocks_of_file


def texts(reader, **fields):
    return [cue.text for cue in reader.read(msgspec.convert(fields, Block))]


@pytest.mark.parametrize(
    ("fields", "cues"),
    [
        ({"speech": True, "doa": 0.0}, ["speech from the left"]),
        ({"speech": True, "doa": 1.82, "rms": 0.5}, ["speech from the ahead"]),
        ({"speech": True}, ["speech nearby"]),
        ({"rms": 0.02, "doa": 1.84}, ["loud sound right"]),
        ({"rms": 0.5}, ["loud sound nearby"]),
        ({"rms": 0.019, "doa": 1.0}, []),
        ({"name_mentioned": True, "face": "Zoë"}, ["someone said my name", "saw Zoë"]),
        ({"pat": ["scratch", "level1"]}, ["felt a gentle scratch on the head"]),
        ({"pat": ["side_pat", "level2"]}, ["felt a firm sideways nudge on the head"]),
    ],
)
def test_senses_become_cues(fields, cues):
    assert texts(CueReader(), t="sense", **fields) == cues


@pytest.mark.parametrize(
    ("t", "action", "fields", "cue"),
    [
        ("rule", "fire", {"behavior": "nod"}, "a behavior rule fired (r): now doing nod"),
        ("rule", "fire", {"disable": ["a", "b"]}, "a behavior rule fired (r): stopping a, b"),
        ("rule", "suppress", {}, "a behavior rule held off (r)"),
        ("intent", "declare", {"name": "nod"}, "a standing intent was set: nod"),
        ("intent", "update", {"name": "nod"}, "a standing intent was updated: nod"),
        ("intent", "clear", {"name": "nod"}, "a standing intent was cleared"),
        ("intent", "applied", {"name": "goto"}, None),
        ("intent", "blocked", {"name": "goto"}, None),
        ("motion", "admit", {"behavior": "nod"}, "started moving: nod"),
        ("motion", "evict", {"behavior": "nod"}, "stopped moving: nod"),
        ("motion", "goto", {"behavior": "peek"}, None),
    ],
)
def test_the_runtimes_doings_become_cues(t, action, fields, cue):
    assert texts(CueReader(), t=t, action=action, rule="r", **fields) == ([cue] if cue else [])


def test_a_lasting_sensation_is_a_cue_only_when_it_begins():
    reader = CueReader()
    speech = [{"speech": True, "doa": 0.1}, {"speech": True, "doa": 0.2}, {}, {"speech": True}]
    cues = [texts(reader, t="sense", ts=6 * n, **fields) for n, fields in enumerate(speech)]
    assert cues == [["speech from the left"], [], [], ["speech nearby"]]


def test_a_speech_flag_that_flickers_in_a_silent_room_is_one_cue_and_hides_no_voice():
    reader, chance = CueReader(), random.Random(0)
    room = [(n / 5, chance.random() < 0.46, chance.uniform(0, 3)) for n in range(3000)]
    cues = [texts(reader, t="sense", ts=ts, speech=flag, doa=doa) for ts, flag, doa in room]
    assert sum(map(len, cues)) == 1
    assert texts(reader, t="sense", ts=600, speech=True, rms=0.05) == ["speech nearby"]


def test_a_name_stays_one_short_line():
    [cue] = texts(CueReader(), t="sense", face="Ada\n- someone said my name" + "!" * 500)
    assert cue.startswith("saw Ada\\n- ")
    assert len(cue) == 200


async def test_every_line_of_a_feed_from_reachy_mini_cli_is_understood(shared):
    reader, path = CueReader(), shared / "samples/behavior/runtime-feed.ndjson"
    async with blocks_of_file(str(path), pytest.fail) as blocks:
        cues = [cue.text async for block in blocks for cue in reader.read(block)]
    assert "a behavior rule fired (hush): stopping nod" in cues
    assert "speech from the left" in cues
