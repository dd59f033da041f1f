import socket

import pytest

from roboarc.robot.plugins import load_profile


def name_of(profile_id):
    profile = load_profile(profile_id)
    return profile.robot_name(profile.settings())


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("", "localhost_8000"),
        ("http://127.0.0.1:8000/", "localhost_8000"),
        ("Reachy-Mini.local:8001", "reachy-mini.local_8001"),
    ],
)
def test_a_reachy_mini_is_named_by_its_address_however_that_is_spelt(monkeypatch, address, name):
    monkeypatch.setenv("REACHY_BASE_URL", address)
    assert name_of("reachy-mini") == name


def test_a_reachy_2_is_named_unless_it_would_be_the_hosts_own_child(monkeypatch):
    with socket.socket() as endpoint:
        endpoint.bind(("127.0.0.1", 0))
        monkeypatch.setenv("REACHY_PORT", port := str(endpoint.getsockname()[1]))
        monkeypatch.setenv("REACHY_HOST", "127.0.0.1")
        assert name_of("reachy2-sim") == f"localhost_{port}"
        monkeypatch.setenv("REACHY_HOST", "")
        assert name_of("reachy2-sim") is None
        endpoint.listen()
        assert name_of("reachy2-sim") == f"localhost_{port}"
