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


@pytest.mark.parametrize(("host", "name"), [("", None), ("127.0.0.1", "localhost_50051")])
def test_a_reachy_2_is_named_only_where_the_environment_names_it(monkeypatch, host, name):
    monkeypatch.setenv("REACHY_HOST", host)
    monkeypatch.delenv("REACHY_PORT", raising=False)
    assert name_of("reachy2-sim") == name
