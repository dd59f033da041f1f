"""Makes the manual's pictures from real runs: `make pictures`."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
from playwright.sync_api import sync_playwright

from roboarc.cli.hosts.child_host import child_host
from roboarc.workflow.files import bundled
from roboarc_tui.live_app import LiveDashboard
from roboarc_tui.sources.workflow_files import WorkflowFiles

HERE = Path(__file__).parent


async def dashboard(url: str) -> None:
    """TIAGo leads a guest, and the operator has just pressed `c`."""
    names = ("tiago-guide", "tiago-rounds", "greet")
    app = LiveDashboard(url, WorkflowFiles([bundled()[name] for name in names]))
    async with app.run_test(size=(132, 38)) as pilot, httpx.AsyncClient(trust_env=False) as http:
        await asyncio.sleep(2)
        await pilot.press("r", *"meeting_room", "enter")
        await asyncio.sleep(1)
        await http.post(f"{url}/api/v1/behavior/senses", json={"face": "Ada"})
        await asyncio.sleep(19)
        app.action_cancel()
        await asyncio.sleep(0.3)
        picture = app.export_screenshot(title="roboarc tui", simplify=True)
        app.action_stop_all()
        await asyncio.sleep(0.5)
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)
    # Without its web fonts, the picture fetches nothing.
    start, end = (
        picture.index("@font-face"),
        picture.index(".terminal-", picture.index("@font-face")),
    )
    (HERE / "dashboard.svg").write_text(picture[:start] + picture[end:])


def page() -> None:
    """The demo's round asks at its first room, and another mission waits."""
    mission = HERE.parents[1] / "examples/mission"
    flags = ["--profile=tiago-sim", f"--profile-config={mission / 'office.toml'}"]
    flags += [f"--workflows={mission / 'workflows'}"]
    with child_host(flags) as url, sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(url)
        for query in ({"workflow": "post"}, {"workflow": "go-to", "input.place": "kitchen"}):
            httpx.post(f"{url}/api/v1/runs", params=query, trust_env=False).raise_for_status()
        tab.get_by_role("button", name="Taken").wait_for()
        for name, (width, height) in {"page": (1180, 820), "page-phone": (360, 740)}.items():
            tab.set_viewport_size({"width": width, "height": height})
            tab.keyboard.press("Shift")  # Until it is touched, the page says that it is mute.
            tab.wait_for_timeout(2000)  # A button that has moved is dimmed for a second.
            tab.screenshot(path=HERE / f"{name}.png")


def clip() -> None:
    flags = ["--cancel-after-ms", "12000", "--video", str(HERE / "tiago.gif")]
    subprocess.run([sys.executable, "-m", "roboarc", "simulate", bundled()["tiago-rounds"], *flags])


if __name__ == "__main__":
    with child_host(["--profile=tiago-sim"]) as url:
        asyncio.run(dashboard(url))
    page()
    clip()
