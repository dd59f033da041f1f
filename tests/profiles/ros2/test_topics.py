"""What a child reports of a topic, and when, which needs no ROS."""

import math
from types import SimpleNamespace

import pytest

from roboarc_profiles.ros2.child.topics import MotionSense, TopicSense


def line_into(values):
    return SimpleNamespace(send=lambda **fields: values.append(fields["value"]))


def sense_into(values, field="data"):
    return TopicSense("sense", {"field": field, "max_age_ms": 1000}, line_into(values))


def stamped(second, **fields):
    header = SimpleNamespace(stamp=SimpleNamespace(sec=second, nanosec=0))
    return SimpleNamespace(header=header, **fields)


def test_a_fast_number_keeps_its_spikes_and_its_gaps():
    sent = []
    sense = sense_into(sent)
    for force in (5.0, 6.0, 90.0, 7.0, math.nan, -40.0, 5.5, 5.2):
        sense.on_message(SimpleNamespace(data=force), 0)
    sense.advance(math.inf)
    assert sent == [90.0, None, -40.0, 5.2]


def test_a_flickering_rest_sensor_makes_no_flood_and_a_steady_one_is_repeated():
    def sent(moves):
        values = []
        sense = MotionSense("arm_moves", SimpleNamespace(moves=moves), line_into(values))
        for millisecond in range(1000):
            sense.advance(millisecond / 1000)
        return values

    assert sent(lambda now: False) == [False] * 4
    assert 30 < len(sent(lambda now: round(now * 1000) % 2 == 0)) <= 40


@pytest.mark.parametrize(
    ("messages", "is_held"),
    [
        ([SimpleNamespace(data=False)], True),
        ([SimpleNamespace(data=0.5)], True),
        ([stamped(7, data=False)], True),
        ([SimpleNamespace(data=n % 2 == 0) for n in range(20)], True),
        ([SimpleNamespace(data=False)] * 20, False),
        ([SimpleNamespace(data=n / 10) for n in range(20)], False),
        ([stamped(7, data=0.5)], False),
    ],
    ids=["flag", "number", "stamped flag", "toggled", "heartbeat", "stream", "measurement"],
)
def test_what_is_latched_holds_unless_it_is_a_stream_or_a_measurement(messages, is_held):
    sense = sense_into(sent := [])
    for number, message in enumerate(messages):
        sense.on_message(message, number / 10, latched=True)
    sense.advance(10)
    sent.clear()
    sense.advance(100)
    assert sent == ([messages[-1].data] if is_held else [])


@pytest.mark.parametrize(
    ("kept", "publishers", "reported"),
    [
        ([SimpleNamespace(data=True), SimpleNamespace(data=False)], 1, [False]),
        ([SimpleNamespace(data=True), SimpleNamespace(data=False)], 2, [None]),
        ([stamped(7, data=0.5)], 1, []),
    ],
)
def test_of_what_was_kept_only_an_undisputed_last_state_counts(kept, publishers, reported):
    sense = sense_into(sent := [])
    sense.on_replay(kept, publishers, 0)
    sense.advance(1)
    assert sent == reported


def test_a_reading_that_repeats_its_stamp_is_not_new():
    sense = sense_into(sent := [])
    for now, second in enumerate([7, 7, 7, 8]):
        sense.on_message(stamped(second, data=0.5), now)
        sense.advance(now)
    assert sent == [0.5, 0.5]
