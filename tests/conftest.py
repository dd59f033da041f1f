import gc
import uuid

import pytest

from tests.helpers.mosquitto import broker, no_broker  # noqa: F401 - fixtures for every test
from tests.helpers.proxy import proxy  # noqa: F401
from tests.helpers.support import ROOT


@pytest.fixture
def shared():
    """Other projects' files, kept beside the checkout. They are not ours to ship."""
    folder = ROOT.parent / "shared"
    if not (folder / "samples").is_dir():
        pytest.skip("no samples beside the checkout")
    return folder


@pytest.fixture(scope="session", autouse=True)
def no_real_state_folder(tmp_path_factory):
    """For fixtures that outlast a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("ROBOARC_MACHINE_DIR", str(tmp_path_factory.mktemp("machine")))
        yield


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """A scan of all that earlier tests have left takes seconds, in which a link goes stale."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def state_folder(tmp_path_factory, monkeypatch):
    """Default stores go here, so that none outlives its test."""
    folder = tmp_path_factory.getbasetemp() / "states" / uuid.uuid4().hex
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def machine_folder(tmp_path_factory, monkeypatch):
    """Robots are claimed here, so that each test has a machine to itself."""
    folder = tmp_path_factory.getbasetemp() / "machines" / uuid.uuid4().hex
    folder.mkdir(parents=True)
    monkeypatch.setenv("ROBOARC_MACHINE_DIR", str(folder))
    return folder
