"""`make demo`: a simulated TIAGo takes the post round, makes way for an urgent job, and goes on.

On a terminal you answer, in the dashboard or on the operator's page. In a pipe the demo does.
"""

import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio

from roboarc.client import Client, Refused

HERE = Path(__file__).parent
ROBOARC = [sys.executable, "-m", "roboarc"]
ROUND = "The round"
URGENT_AFTER_S = 2  # The robot is then on its way to the first room.


async def send_urgent_job(client: Client) -> None:
    await trio.sleep(URGENT_AFTER_S)
    with suppress(Refused):  # Someone has stopped the robot meanwhile.
        await client.start("urgent")


async def narrate(client: Client, run_id: str, name: str) -> None:
    """Print what a run does until it ends, and answer each question with its first choice."""
    say, seen = partial(print, flush=True), 0
    while True:
        await trio.sleep(0.2)
        for event in await client.events(run_id, after_seq=seen):
            seen, data = event.seq, event.data
            if event.type == "run.finished":
                say(data["error"]["message"] if data["error"] else f"{name} is done.")
                return
            if event.type == "run.made_way":
                say(f"{name} has stopped, and makes way for an urgent job.")
                await narrate(client, data["requested_by"], "The urgent job")
            elif event.type == "run.admitted" and name == ROUND:
                say(f"{name} goes on from its checkpoint.")
            elif event.type == "node.started" and "target" in data.get("args", {}):
                say(f"  Driving to {data['args']['target']}")
            elif event.type == "node.started" and "prompt_id" in data:
                await client.answer(data["prompt_id"], data["choices"][0])
                say(f"  {data['text']} {data['choices'][0]}")


async def show(url: str) -> None:
    async with Client(url, name="demo") as client, trio.open_nursery() as nursery:
        started = await client.start("post")
        nursery.start_soon(send_urgent_job, client)
        if sys.stdin.isatty() and sys.stdout.isatty():
            await trio.run_process([*ROBOARC, "tui", "--connect", url], stdin=None, check=False)
        else:
            await narrate(client, started.run_id, ROUND)
        nursery.cancel_scope.cancel()


def main(folder: Path) -> None:
    serve = [*ROBOARC, "serve", "--port=0", "--exit-with-stdin", "--profile=tiago-sim"]
    serve += [f"--profile-config={HERE / 'office.toml'}", f"--workflows={HERE / 'workflows'}"]
    serve += [f"--store={folder / 'store.db'}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    log = folder / "host.log"  # The dashboard has the terminal.
    with log.open("w") as errors, subprocess.Popen(serve, stderr=errors, **pipes) as host:
        if not (url := host.stdout.readline().strip()):
            sys.exit(log.read_text())
        print(f"The operator's page is at {url}", flush=True)
        trio.run(show, url)
        host.send_signal(signal.SIGINT)
        host.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
