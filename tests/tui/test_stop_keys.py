"""The stop keys, as the thread that reads the terminal handles them."""

import pytest
from textual.events import Key

from tests.helpers.served import serve_process
from tests.helpers.support import wait_until
from tests.helpers.workflows import one_step_json
from tests.tui.pilot import joined, on_asyncio


@pytest.fixture
def moving():
    with serve_process() as server:
        run_id = server.start(one_step_json("demo.move", duration_ms=600_000, stop_ms=0))
        yield server.url, lambda: server.http.get(f"/runs/{run_id}").json()["state"]


@pytest.mark.parametrize("key", ["c", "x"])
@on_asyncio
async def test_a_stop_reaches_the_host_while_the_screens_loop_is_blocked(moving, key):
    url, state = moving
    async with joined(url) as operator:
        await operator.see("RUNNING")
        await operator.settled_screen()  # A resize draws a panel, but only a frame arms the keys.
        sent = operator.app._stop_keys.read(Key(key, key))
        wait_until(lambda: state() == "canceled")  # It does not yield to the loop.
        operator.app.post_message(sent)
        await operator.see("stopped: Confirmed")


@on_asyncio
async def test_a_letter_behind_a_key_that_opens_a_field_stays_text(moving):
    url, state = moving
    async with joined(url) as operator:
        await operator.see("RUNNING")
        await operator.settled_screen()
        read = operator.app._stop_keys.read
        for message in [read(Key("slash", "/")), read(Key("c", "c"))]:
            operator.app.post_message(message)
        await operator.see("Log /c")
        operator.app.post_message(read(Key("x", "x")))
        await operator.see("Log /cx")
        assert state() == "running"
