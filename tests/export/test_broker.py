import ast
import re

import pytest

from roboarc.errors import RoboArcError
from roboarc.export.broker import Address
from tests.helpers.support import ROOT


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("", "localhost:1883"),
        ("broker.lan", "broker.lan:1883"),
        (" mqtt://10.0.0.7:1884/ ", "10.0.0.7:1884"),
        ("anything://broker:99999", "broker:1883"),
        ("broker:port", "broker:1883"),
        ("[::1]:1884", "[::1]:1884"),
        ("mqtt://ada:secret@broker:1884", "broker:1884"),
        ("ada@broker", "broker:1883"),
    ],
)
def test_the_address_is_read_as_people_type_it(monkeypatch, url, address):
    monkeypatch.setenv("REACHY_MQTT_URL", url)
    assert str(Address.from_environment()) == address
    assert "secret" not in repr(Address.from_environment())


@pytest.mark.parametrize("scheme", ["mqtts", "MQTTS", "ssl", "tls", "wss", "mqtt+ssl"])
def test_a_url_that_asks_for_tls_is_refused_and_not_served_in_the_clear(monkeypatch, scheme):
    monkeypatch.setenv("REACHY_MQTT_URL", f"{scheme}://ada:secret@broker")
    with pytest.raises(RoboArcError, match=re.escape(f"{scheme}:// asks for TLS")) as refusal:
        Address.from_environment()
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("url", ["mqtt://ada:secret@", "mqtt://", "two words", "a..b"])
def test_a_bad_address_is_refused_without_being_echoed(monkeypatch, url):
    monkeypatch.setenv("REACHY_MQTT_URL", url)
    with pytest.raises(RoboArcError, match="must look like") as refusal:
        Address.from_environment()
    assert "secret" not in str(refusal.value)


def test_one_module_knows_the_client_and_none_another_mqtt_library():
    def mentions(path, package):
        nodes = ast.walk(ast.parse(path.read_text()))
        imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
        return any(package in ast.unparse(node) for node in imports)

    sources = [p for top in ("roboarc", "tui", "profiles") for p in (ROOT / top).rglob("*.py")]
    assert [path.name for path in sources if mentions(path, "events_cli")] == ["broker.py"]
    assert [path.name for path in sources if mentions(path, "mqtt.")] == []
