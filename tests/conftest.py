import pytest

from tests.mosquitto import broker, no_broker  # noqa: F401 - fixtures for every test
from tests.support import ROOT


@pytest.fixture
def shared():
    """Other projects' files, kept beside the checkout. They are not ours to ship."""
    folder = ROOT.parent / "shared"
    if not (folder / "samples").is_dir():
        pytest.skip("no samples beside the checkout")
    return folder
