"""The fleet's file, and how it reaches Temporal."""

import subprocess
from contextlib import contextmanager

import pytest

from roboarc.errors import RoboArcError
from roboarc.fleet.file import read_fleet
from tests.helpers.certificates import certificate
from tests.helpers.fleet import TemporalServer, is_listening
from tests.helpers.support import call, free_port, require_module, require_program, wait_until

ROBOT = '[robots.ann]\nurl = "ann.invalid:8000"\n'


@pytest.fixture
def file(tmp_path):
    def write(text):
        (path := tmp_path / "fleet.toml").write_text(text)
        return path

    return write


def test_a_file_names_robots_and_temporal(file):
    fleet = read_fleet(file(f'\ufefftemporal = "fleet.invalid:7233"\r\n{ROBOT}'))
    assert (fleet.robot("ann").url, fleet.robot("ann").token_env) == (
        "http://ann.invalid:8000",
        "ROBOARC_TOKEN",
    )
    assert (fleet.temporal.namespace, fleet.temporal.tls) == ("default", False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it has no robot"),
        ("[robot.ann]", "Did you mean 'robots'?"),
        ("[robots.ann]", "robots.ann.url: this key is missing"),
        ('[robots."a/b"]\nurl = "a"', "'a/b' cannot name a robot"),
        (ROBOT + 'token = "x"', "robots.ann.token: unknown key"),
        (ROBOT + 'token_env = "s3cr3t-v@lue"', "the name of a variable"),
        ('temporal = "http://x:7233"\n' + ROBOT, "HOST:PORT"),
        (ROBOT + 'token_env = "s3cr3t0123"', "the name of a variable"),
        (ROBOT + 'temporal = "x:7233"', "move it above the first table"),
        (ROBOT + '[robots.bob]\nurl = "http://ANN.invalid:8000/"', "have the same url"),
        ('[robots.ann]\nurl = "http://me:s3cr3t@ann"', "takes no password"),
        (ROBOT + '[temporal]\naddress = "x"\ncert_file = "c"', "both cert_file and key_file"),
    ],
)
def test_a_mistake_in_the_file_is_named_and_no_secret_is(file, text, cause):
    with pytest.raises(RoboArcError, match=r"fleet\.toml") as raised:
        read_fleet(file(text))
    assert cause in str(raised.value)
    assert "s3cr3t" not in str(raised.value)


def test_a_robot_whose_token_is_unset_is_not_sent_the_default_one(file, monkeypatch):
    monkeypatch.setenv("ROBOARC_TOKEN", "another-robots")
    client = read_fleet(file(ROBOT + 'token_env = "UNSET"')).robot("ann").client("test")
    assert "another" not in client._address.headers["Authorization"]


@pytest.mark.parametrize("verb", [["runs"], ["run", "trip"], ["cancel", "x"]])
def test_no_server_is_named(file, verb):
    require_module("temporalio")
    unnamed = call("fleet", *verb, "--fleet", file(ROBOT))
    away = call("fleet", *verb, "--fleet", file(f'temporal = "127.0.0.1:{free_port()}"\n{ROBOT}'))
    assert (unnamed.exit_code, "names no Temporal server" in unnamed.stderr) == (2, True)
    assert (away.exit_code, "the connection was refused. Is its server running" in away.stderr) == (
        2,
        True,
    )


def test_without_the_extra_the_command_says_how_to_get_it(file, monkeypatch):
    monkeypatch.setattr("roboarc.errors.find_spec", lambda _: None)
    for verb in (["runs"], ["join", "ann"]):
        assert "pip install '.[fleet]'" in call("fleet", *verb, "--fleet", file(ROBOT)).stderr


@contextmanager
def guarded(folder, temporal):
    """Put nginx before Temporal, to demand TLS, a client's certificate and an API key."""
    cert, key = certificate(folder, is_authority=False)
    (client, _), port = certificate(folder, "me", is_authority=False), free_port()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}"
        f"http {{ access_log off; {''.join(f'{kind}_temp_path {kind};' for kind in kinds)}"
        f"server {{ listen 127.0.0.1:{port} ssl http2; ssl_certificate {cert};"
        f" ssl_certificate_key {key}; ssl_verify_client on; ssl_client_certificate {client};"
        ' location / { if ($http_authorization != "Bearer sesame") { return 401; }'
        f" grpc_pass 127.0.0.1:{temporal.port}; }} }} }}"
    )
    with subprocess.Popen([require_program("nginx"), "-p", folder, "-c", "nginx.conf"]) as nginx:
        try:
            wait_until(lambda: is_listening(port))
            yield port
        finally:
            nginx.kill()


def test_tls_an_api_key_and_a_namespace_are_used(file, tmp_path, monkeypatch):
    monkeypatch.setenv("GOOD", "sesame")
    monkeypatch.setenv("BAD", "barley")
    with TemporalServer(tmp_path, ["clinic"]) as temporal, guarded(tmp_path, temporal) as port:

        def runs(**changes):
            settings = {
                "address": f"127.0.0.1:{port}",
                "namespace": "clinic",
                "api_key_env": "GOOD",
            }
            settings |= {
                "ca_file": "host.pem",
                "cert_file": "me.pem",
                "key_file": "me.key",
            } | changes
            lines = "".join(f'{key} = "{it}"\n' for key, it in settings.items() if it)
            return call("fleet", "runs", "--fleet", file(f"[temporal]\n{lines}{ROBOT}")).stderr

        assert runs() == "no missions\n"
        assert "refuses our API key or certificate" in runs(api_key_env="BAD")
        assert "should be in UNSET" in runs(api_key_env="UNSET")
        assert "Namespace clinc is not found" in runs(namespace="clinc")
        assert "its certificate is not trusted" in runs(ca_file="me.pem")
        assert "cannot use Temporal" in runs(cert_file=None, key_file=None)
        assert "gone.pem: cannot read it" in runs(ca_file="gone.pem")
