import os

import pytest

from tests.profiles.reachy_mini.daemons import Mirror, Pollen


@pytest.fixture
def mirror():
    with Mirror() as running:
        yield running


@pytest.fixture(params=["websockets", "http"])
def either_mirror(request):
    with Mirror(websockets=request.param == "websockets") as running:
        yield running


@pytest.fixture
def daemon():
    """The mirror, or under `make test-reachy-mini`, Pollen's own daemon."""
    program = os.environ.get("REACHY_MINI_DAEMON")
    with Pollen(program) if program else Mirror() as running:
        yield running
