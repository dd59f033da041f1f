import base64
import json

import pytest

from roboarc.export.bus import Topics


@pytest.fixture
def drops():
    return []


@pytest.fixture
def topics(drops):
    return Topics("reachy", on_drop=lambda drop: drops.append(drop.reason))


def block(**fields):
    return json.dumps(fields).encode()


def keys(messages):
    return {message.topic.removeprefix("reachy/state/"): message.payload for message in messages}


def test_a_block_goes_unchanged_and_unretained_to_its_type_and_action(topics):
    sense, rule = block(t="sense"), block(t="rule", action="fire")
    assert topics.events([sense, rule]) == [
        ("reachy/events/sense/snapshot", sense, False),
        ("reachy/events/rule/fire", rule, False),
    ]


def test_no_name_can_smuggle_a_wildcard_or_a_level_into_a_topic():
    topics = Topics("/fleet/#lobby+é/", on_drop=pytest.fail)
    [event] = topics.events([block(t="rule", action="a/+#")])
    [state] = topics.changed_state({"$b/#": b"1"})
    assert event.topic == "fleet/-lobby--/events/rule/a---"
    assert state.topic == "fleet/-lobby--/state/-b--"


def test_a_cognition_block_never_reaches_a_topic(topics, drops):
    assert topics.events([block(t="thinking", text="hm")]) == []
    assert drops == ["unknown-event-type"]


def test_only_changed_keys_are_published_and_updated_rides_along(topics):
    state = {"updated": b"1", "doa": b"null", "compose_hz": b"50"}
    assert keys(topics.changed_state(state)) == state
    assert topics.changed_state(state | {"updated": b"2"}) == []
    changed = {"updated": b"3", "doa": b"0.5"}
    assert keys(topics.changed_state(state | changed)) == changed


def test_a_new_session_gets_every_key_with_the_time_of_the_last_change(topics):
    state = {"updated": b"1", "doa": b"null"}
    topics.changed_state(state)
    assert keys(topics.whole_state(state | {"updated": b"9"})) == state


def test_the_state_cannot_shadow_online(topics, drops):
    assert keys(topics.changed_state({"online": b"true", "doa": b"1"})) == {"doa": b"1"}
    assert drops == ["state-key-reserved"]


@pytest.mark.parametrize(
    "media", ["data:image/png;base64,AAAA", base64.b64encode(bytes(range(120))).decode()]
)
def test_inline_media_is_left_out_and_the_other_keys_are_kept(topics, drops, media):
    assert topics.events([block(t="sense", face=media)]) == []
    published = keys(topics.changed_state({"clip": block(it=media), "doa": b"1"}))
    assert (b"[media]" in published["clip"], b"AAAA" in published["clip"]) == (True, False)
    assert published["doa"] == b"1"
    assert drops == ["unserializable-payload"] * 2


@pytest.mark.parametrize("reference", ["/var/frames/0042.jpg", "memlink://robot/audio/9f2a"])
def test_a_reference_to_media_is_text(topics, reference):
    assert len(topics.events([block(t="sense", face=reference)])) == 1
