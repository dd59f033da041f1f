import pytest

from tests.profiles.ros2.graph import Peer, private_network


@pytest.fixture(scope="module")
def shared_peer(tmp_path_factory):
    with private_network(tmp_path_factory.mktemp("ros")) as python:
        peer = Peer(python)
        peer.serve_a_base()
        yield peer
        peer.kill()


@pytest.fixture
def peer(shared_peer):
    """A base that stands still, with /drive and /odom."""
    shared_peer.do("reset")
    shared_peer.events.clear()
    return shared_peer


@pytest.fixture
def own_peer(tmp_path):
    """One that serves nothing yet, in a network of its own, and that a test may kill."""
    with private_network(tmp_path) as python:
        peer = Peer(python)
        yield peer
        peer.kill()


@pytest.fixture(scope="module")
def shared_stack(tmp_path_factory):
    with private_network(tmp_path_factory.mktemp("nav2")) as python:
        stack = Peer(python, "nav2_stack.py")
        stack.do("bring_up")
        yield stack
        stack.kill()


@pytest.fixture
def stack(shared_stack):
    """Servers like Nav2's, over a base that stands at the origin."""
    shared_stack.do("reset")
    shared_stack.events.clear()
    return shared_stack


@pytest.fixture
def own_stack(tmp_path):
    """One that is yet to be brought up."""
    with private_network(tmp_path) as python:
        stack = Peer(python, "nav2_stack.py")
        yield stack
        stack.kill()
