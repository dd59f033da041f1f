"""What `[[notify]]` needs, and which commands do without it."""

import sys
from contextlib import asynccontextmanager, nullcontext

import pytest

import roboarc
from roboarc import RoboArcError
from roboarc.assembly import open_host
from roboarc.errors import Stopped
from roboarc.robot.plugins import load_config, load_profile, with_settings
from roboarc.store.options import StoreOptions
from roboarc.testing import play
from tests.helpers import support
from tests.helpers.alert_receiver import ALL, SECRET, AlertReceiver
from tests.helpers.fake_robot import RESOURCES, FakeRobot, Script, profile_with
from tests.helpers.served import environment
from tests.helpers.support import call, require_module
from tests.helpers.workflows import node, save, wait, workflow

UNSET = {"on": ALL, "url_env": "NO_SUCH_URL"}
FAIL = node("no", "fail", reason="jam")


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)


async def refusal_of(*tables):
    """Return why a host refuses these tables. It must do so before it opens its robot."""
    opened = []
    profile = profile_with({}, open=lambda site: nullcontext(opened.append(site)))
    with pytest.raises(RoboArcError) as refusal:
        async with roboarc.open_runtime(profile, settings={"notify": list(tables)}):
            pass
    assert opened == []
    assert SECRET not in str(refusal.value)
    return str(refusal.value)


async def test_a_url_that_apprise_cannot_use_is_refused():
    require_module("apprise")
    refusal = await refusal_of({"on": ALL, "url": f"slak://{SECRET}/x"})
    assert refusal.startswith("[[notify]] number 1: Apprise cannot use its URL")


async def test_the_stop_that_a_store_restores_does_not_wait_for_the_urls(tmp_path):
    require_module("apprise")
    quick = {f"stop.{name}": Script(work_s=0) for name in RESOURCES}
    async with FakeRobot(**quick).open(store=tmp_path / "robot.db") as runtime:
        runtime.stop_all()
    robot, settings = FakeRobot(**quick), {"notify": [{"on": ["prompt"], "url": "slak://x"}]}
    with pytest.raises(RoboArcError, match="Apprise cannot use its URL"):
        async with robot.open(store=tmp_path / "robot.db", settings=settings):
            pass
    assert robot.called_by_stop_alls == list(quick)


async def test_a_host_that_is_about_to_refuse_a_url_cannot_be_resumed_and_sends_no_old_news(
    tmp_path, caplog
):
    @asynccontextmanager
    async def eager_client(host):
        with pytest.raises(Stopped, match="still starting"):
            host.runtime.resume()
        yield

    async with roboarc.open_runtime(store=tmp_path / "robot.db") as runtime:
        runtime.stop_all()
    with AlertReceiver() as receiver, pytest.raises(RoboArcError, match="number 2: Apprise cannot"):
        async with open_host(
            load_profile("mock"),
            settings={"notify": [{"on": ALL, "url": it} for it in (receiver.address, "slak://x")]},
            store=StoreOptions(path=tmp_path / "robot.db"),
            parts=[eager_client],
        ):
            pass
    assert (receiver.alerts, caplog.text) == ([], "")


@pytest.mark.parametrize("value", [None, " "])
async def test_a_variable_that_is_not_set_is_refused(value, monkeypatch):
    require_module("apprise")
    if value:
        monkeypatch.setenv("NO_SUCH_URL", value)
    refusal = await refusal_of({"on": ALL, "url": f"json://127.0.0.1:1/{SECRET}"}, UNSET)
    assert refusal.startswith("[[notify]] number 2: the variable NO_SUCH_URL is not set.")


async def test_a_missing_extra_is_refused(no_extra):
    assert "pip install '.[notify]'" in await refusal_of(UNSET)


@pytest.mark.parametrize(
    ("notify", "cause"),
    [
        ([{"on": ALL, "url_env": f"json://{SECRET}"}], "must be the name of a variable"),
        ([{"on": ALL, "url": [f"json://{SECRET}"]}], "url: must be text"),
        ([{"on": ALL, "url": f"json://{SECRET}", "url_env": "A"}], "either `url` or `url_env`"),
        ([{"on": ["faild"], "url": f"json://{SECRET}"}], "Did you mean 'failed'"),
        ([f"json://{SECRET}"], "two pairs of brackets"),
        ({"on": ALL, "url": f"json://{SECRET}"}, "two pairs of brackets"),
    ],
)
def test_a_mistake_in_a_table_is_named_without_its_url(notify, cause):
    with pytest.raises(RoboArcError, match=cause) as refusal:
        with_settings(load_profile("mock"), {"notify": notify})
    assert SECRET not in str(refusal.value)


def test_what_moves_no_robot_needs_neither_the_extra_nor_the_variable(tmp_path, no_extra):
    (site := tmp_path / "site.toml").write_text(f'[[notify]]\non = {ALL}\nurl_env = "NO_SUCH_URL"')
    path = save(tmp_path, wait("pause", 1))
    for verb in ("validate", "rehearse"):
        assert call(verb, path, "--profile", "mock", "--profile-config", site).exit_code == 0
    assert support.roboarc("simulate", path, "--profile-config", site).returncode == 0
    profile, _ = load_config(load_profile("mock"), site)
    assert play(workflow(FAIL), profile=profile).result.state == "failed"


def test_a_run_with_no_table_imports_none_of_this(tmp_path):
    env = environment(PYTHONPROFILEIMPORTTIME="1")
    imports = support.roboarc("run", save(tmp_path, FAIL), env=env).stderr
    assert "roboarc.assembly" in imports
    assert ("apprise" in imports, "export.alerts" in imports) == (False, False)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ('[[notify]]\non = ["failed"]\nurl = "x"\ndisplay_name = "Ada"', "above the first table"),
        ('[http.a]\nurl = "http://127.0.0.1/"\ndisplay_name = "Ada"', "above the first table"),
        ("room = 1", "another robot, name that with --profile"),
    ],
)
def test_a_setting_in_the_wrong_place_gets_a_hint(tmp_path, text, hint):
    (site := tmp_path / "site.toml").write_text(text)
    with pytest.raises(RoboArcError, match=hint):
        load_config(load_profile("mock"), site)
