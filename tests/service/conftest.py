import pytest

from tests.helpers.served import serve_in_process


@pytest.fixture(autouse=True)
def _no_token_of_the_developers(monkeypatch):
    monkeypatch.delenv("ROBOARC_TOKEN", raising=False)
    monkeypatch.delenv("ROBOARC_OPERATOR_TOKEN", raising=False)


@pytest.fixture
async def served():
    async with serve_in_process() as served:
        yield served
