from tests.helpers.served import serve_process
from tests.tui.pilot import joined, on_asyncio


@on_asyncio
async def test_the_header_has_the_robots_name_as_text_and_a_long_one_hides_no_latch(tmp_path):
    (settings := tmp_path / "site.toml").write_text(f'display_name = "[b]Ada\\u001b{"a" * 90}"')
    with serve_process("--profile-config", settings) as server:
        async with joined(server.url) as operator:
            await operator.see("RoboArc  [b]Ada\\x1baaa")
            await operator.see("stop-all off")
