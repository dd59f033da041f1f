"""How a child thins out what it reports, which needs no ROS."""

import math
from types import SimpleNamespace

from roboarc_profiles.ros2.child.topics import MotionSense, TopicSense


def line_into(values):
    return SimpleNamespace(send=lambda **fields: values.append(fields["value"]))


def test_a_fast_number_keeps_its_spikes_and_its_gaps():
    sent = []
    sense = TopicSense(None, "force", {"name": "/force", "field": "data"}, line_into(sent))
    for force in (5.0, 6.0, 90.0, 7.0, math.nan, -40.0, 5.5, 5.2):
        sense.on_message(SimpleNamespace(data=force))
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
