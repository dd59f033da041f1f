import pytest

from tests.agent.scripted import ScriptedEndpoint


@pytest.fixture
def model():
    with ScriptedEndpoint() as endpoint:
        yield endpoint
