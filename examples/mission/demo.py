"""`make demo`: a simulated TIAGo takes the post round, asks at each room, and runs low on charge.

On a terminal you answer, in the dashboard or on the operator's page. In a pipe the demo does.
"""

import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import trio

from roboarc.client import Client

HERE = Path(__file__).parent
ROBOARC = [sys.executable, "-m", "roboarc"]


async def start(url: str) -> str:
    async with Client(url, name="demo") as client:
        return (await client.start("post")).run_id


async def narrate(url: str, run_id: str) -> None:
    async with Client(url, name="demo") as client:
        seen = 0
        while True:
            await trio.sleep(0.2)
            for event in await client.events(run_id, after_seq=seen):
                seen, data = event.seq, event.data
                if event.type == "run.finished":
                    ending = data["error"]["message"] if data["error"] else "All done."
                    print(ending, data["output"])
                    return
                if event.type == "node.started" and "target" in data.get("args", {}):
                    print(f"Driving to {data['args']['target']}", flush=True)
                elif event.type == "node.started" and "prompt_id" in data:
                    await client.answer(data["prompt_id"], data["choices"][0])
                    print(f"  {data['text']} {data['choices'][0]}", flush=True)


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
        run_id = trio.run(start, url)
        if sys.stdin.isatty() and sys.stdout.isatty():
            subprocess.run([*ROBOARC, "tui", "--connect", url])
        else:
            trio.run(narrate, url, run_id)
        host.send_signal(signal.SIGINT)
        host.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
