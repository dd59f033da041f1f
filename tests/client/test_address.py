import pytest

from roboarc import RoboArcError
from roboarc.client import Client


@pytest.mark.parametrize(
    "typed", ["robot:9000", " http://robot:9000/ ", "HTTP://Robot:9000", "robot:9000/api/v1/"]
)
def test_an_address_is_read_as_people_type_it(typed):
    assert Client(typed).url == "http://robot:9000"


def test_the_argument_outranks_the_variable_and_that_the_default(monkeypatch):
    monkeypatch.setenv("ROBOARC_URL", "lobby:1")
    assert (Client("robot:2").url, Client().url) == ("http://robot:2", "http://lobby:1")
    monkeypatch.delenv("ROBOARC_URL")
    assert Client().url == "http://127.0.0.1:8000"


@pytest.mark.parametrize("typed", ["8000", "ftp://robot", "robot:99999", "http://me:s3cret@robot"])
def test_a_bad_address_is_refused_and_a_password_is_not_echoed(typed):
    with pytest.raises(RoboArcError, match="URL") as refusal:
        Client(typed)
    assert "s3cret" not in str(refusal.value)
