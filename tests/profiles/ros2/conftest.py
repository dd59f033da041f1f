import pytest

from tests.profiles.ros2.graph import running_peer


@pytest.fixture(scope="module")
def shared_peer(tmp_path_factory):
    with running_peer(tmp_path_factory.mktemp("ros")) as peer:
        peer.serve_a_base()
        yield peer


@pytest.fixture
def peer(shared_peer):
    """A base that stands still, with /drive and /odom."""
    shared_peer.reset()
    return shared_peer


@pytest.fixture
def own_peer(tmp_path):
    """A peer that serves nothing yet, in a network of its own. A test may kill it."""
    with running_peer(tmp_path) as peer:
        yield peer


@pytest.fixture(scope="module")
def shared_stack(tmp_path_factory):
    with running_peer(tmp_path_factory.mktemp("nav2"), "nav2_stack.py") as stack:
        stack.do("bring_up")
        yield stack


@pytest.fixture
def stack(shared_stack):
    """Servers like Nav2's, over a base that stands at the origin."""
    shared_stack.reset()
    return shared_stack


@pytest.fixture
def own_stack(tmp_path):
    """A stack like Nav2's that is not brought up yet, for one test alone."""
    with running_peer(tmp_path, "nav2_stack.py") as stack:
        yield stack
