import pytest

from roboarc.contracts.behavior import Play
from roboarc.contracts.senses import SenseReport, Senses
from roboarc.engine.perception import Perception
from roboarc.engine.targets import Surroundings
from roboarc.senses.board import Sensed
from tests.engine.helpers import ManualEngine, rules_from


def test_a_reading_expires_after_a_second_unless_it_is_renewed():
    engine = ManualEngine()
    engine.step(doa=1.0, speech=True)
    engine.run(1, speech=True)
    assert engine.core.surroundings.senses == Senses(doa=1.0, speech=True)
    engine.step()
    assert engine.core.surroundings.senses == Senses(speech=True)


def test_null_withdraws_a_reading():
    engine = ManualEngine()
    engine.step(doa=1.0)
    engine.step(doa=None)
    assert engine.core.surroundings.senses.doa is None


def test_a_pat_a_face_and_words_last_one_tick():
    engine = ManualEngine()
    events = {"pat": ("scratch", "level1"), "face": "Ada", "transcript": "Hello, Robot!"}
    engine.step(**events)
    assert engine.core.surroundings.senses == Senses(**events, name_mentioned=True)
    engine.step()
    assert engine.core.surroundings.senses == Senses()


@pytest.mark.parametrize(("words", "mentioned"), [("Nova's here", True), ("robotics", False)])
def test_a_name_is_mentioned_only_as_a_whole_word(tmp_path, words, mentioned):
    engine = ManualEngine(rules_from(tmp_path, 'names = ["nova"]'))
    engine.step(transcript=words)
    assert engine.core.surroundings.senses.name_mentioned is mentioned


def test_loudness_is_taken_against_the_last_ten_seconds():
    engine = ManualEngine()
    engine.run(3, rms=0.01)
    engine.run(1, rms=0.08)
    assert engine.core.surroundings.senses.rms_ratio == pytest.approx(8)
    engine.run(10, rms=0.08)
    assert engine.core.surroundings.senses.rms_ratio == pytest.approx(1)


def test_the_robot_knows_when_it_is_moving():
    engine = ManualEngine()
    engine.ask(Play(name="thoughtful"))
    engine.run(0.2)
    assert engine.core.surroundings.senses.self_moving
    engine.run(1)
    assert not engine.core.surroundings.senses.self_moving


def test_a_posted_reading_overrides_the_bodys_and_a_dead_link_takes_the_bodys_away():
    surroundings = Surroundings()
    perception = Perception(surroundings)
    posted = Sensed(of_body={"speech": True})
    perception.sense(posted, SenseReport(doa=2.0, speech=False), None, False, ())
    assert surroundings.senses == Senses(doa=2.0, speech=True)
    assert perception.sources(link_up=True)["doa"].available
    perception.sense(posted, None, None, False, ())
    assert surroundings.senses == Senses(speech=True)
    assert perception.sources(link_up=False)["doa"].reason == "link-down"


def test_a_sense_block_tells_that_the_robots_name_was_said():
    engine = ManualEngine()
    for transcript in ("hello", "hello Reachy", None):
        engine.step(transcript=transcript)
    assert engine.of("sense", "tick", "name_mentioned") == [(1, False), (2, True), (3, False)]
