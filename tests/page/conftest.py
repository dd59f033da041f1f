import pytest

from tests.page.browser import chromium


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while it is open, no other test could run asyncio."""
    with chromium() as opened:
        yield opened
