"""What a child reports of a topic, and when, which needs no ROS."""

import math
from types import SimpleNamespace

import pytest

from roboarc_profiles.ros2.child.topics import MotionSense, TopicSense


def send_into(values):
    return lambda **fields: values.append(fields.get("value", "stream"))


def sense_into(values, field="data"):
    return TopicSense(
        "sense", {"field": field, "max_age_ms": 1000, "holds": True}, send_into(values)
    )


def stamped(second, **fields):
    header = SimpleNamespace(stamp=SimpleNamespace(sec=second, nanosec=0))
    return SimpleNamespace(header=header, **fields)


def test_a_fast_number_keeps_its_spikes_and_its_gaps():
    sent = []
    sense = sense_into(sent)
    for force in (5.0, 6.0, 90.0, 7.0, math.nan, -40.0, 5.5, 5.2):
        sense.on_message(SimpleNamespace(data=force), 0, 0)
    sense.advance(math.inf)
    assert sent == [90.0, None, -40.0, 5.2]


def test_a_flickering_rest_sensor_makes_no_flood_and_a_steady_one_is_repeated():
    def sent(moves):
        values = []
        sense = MotionSense("arm_moves", SimpleNamespace(moves=moves), send_into(values))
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
        ([SimpleNamespace(data=n / 10) for n in range(5)], True),
        ([SimpleNamespace(data=False)] * 20, False),
        ([SimpleNamespace(data=n / 10) for n in range(20)], False),
        ([stamped(7, data=0.5)], False),
    ],
    ids=["flag", "number", "stamped", "toggled", "tuned", "heartbeat", "stream", "measurement"],
)
@pytest.mark.parametrize("heard_live", [True, False])
def test_what_is_latched_holds_unless_it_is_a_stream_or_a_measurement(
    messages, is_held, heard_live
):
    sense = sense_into(sent := [])
    for number, message in enumerate(messages):
        if heard_live:
            sense.on_message(message, number * 0.4, number * 0.4)
        sense.on_latched(message, number * 0.4, 10)
    sense.advance(10)
    sent.clear()
    sense.advance(100)
    assert sent == ([messages[-1].data] if is_held else [])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("gap_s", [0, 5])
def test_of_two_publishers_latches_the_newer_counts_whichever_is_found_first(order, gap_s):
    sense = sense_into(sent := [])
    for now, (pressed, sent_at) in zip((0, gap_s), [(False, 10), (True, 20)][::order], strict=True):
        sense.on_latched(SimpleNamespace(data=pressed), sent_at, now + 1)
        sense.advance(now + 0.5 + gap_s / 5)
    sense.advance(100)
    assert sent[sent.index(True) :] == [True] * sent.count(True)
    assert gap_s or False not in sent


@pytest.mark.parametrize(("kept_by_another", "is_held"), [((True, 20), True), ((False, 10), False)])
def test_when_a_publisher_leaves_only_its_own_reading_goes(kept_by_another, is_held):
    sense = sense_into(sent := [])
    sense.on_latched(SimpleNamespace(data=True), 20, 0)
    sense.advance(1)
    sense.on_publisher_left(2, was_last=False)
    sense.on_latched(SimpleNamespace(data=kept_by_another[0]), kept_by_another[1], 2)
    sense.advance(100)
    assert sent == ([True, True] if is_held else [True])


def test_a_reading_that_repeats_its_stamp_is_not_new():
    sense = sense_into(sent := [])
    for now, second in enumerate([7, 7, 7, 8]):
        sense.on_message(stamped(second, data=0.5), now, now)
        sense.advance(now)
    assert sent == [0.5, 0.5]
