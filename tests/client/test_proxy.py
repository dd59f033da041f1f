from roboarc.client import Client
from tests.helpers.served import serve_in_process


async def test_neither_a_call_nor_the_event_stream_goes_through_a_proxy(proxy, monkeypatch):
    """The verbs, the agent and the dashboard reach a host through this client alone."""
    monkeypatch.setenv("all_proxy", "socks5://127.0.0.1:1")
    async with serve_in_process() as served, Client(served.url) as client:
        await client.health()
        async with client.follow_log() as updates:
            await anext(updates)
    assert proxy == []
