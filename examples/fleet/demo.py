"""`make demo-fleet`: three simulated TIAGos share six deliveries, through Temporal.

On a terminal it opens the fleet's dashboard. In a pipe it waits, and lists the missions.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

HERE = Path(__file__).parent
ROBOARC = [sys.executable, "-m", "roboarc"]
ROBOTS = ["rosie", "robbie", "ruth"]
DELIVERIES = ["kitchen", "lounge", "reception", "kitchen", "reception", "lounge"]
SERVER_SETTINGS = [
    "frontend.enableServerVersionCheck=false",
    "matching.numTaskqueueReadPartitions=1",  # With more, missions leave their order.
    "matching.numTaskqueueWritePartitions=1",
]
NO_TEMPORAL = """\
This demo needs Temporal's command, `temporal`, on your PATH. With micromamba, `make temporal`
fetches it. Otherwise install conda-forge's temporalio-cli, or Homebrew's temporal."""


class Processes(ExitStack):
    """Starts programs, each with a log of its own, and ends them in the reverse order."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder

    def start(self, name: str, command: list[str], ready: str) -> str:
        """Return the first line that has the text `ready`, or exit with the log."""
        log = self.folder / f"{name}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, process_group=0
            )
        self.enter_context(process)
        self.callback(process.terminate)
        while not (lines := [it for it in log.read_text().splitlines() if ready in it]):
            if process.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.05)
        return lines[0]


def free_port(first: int) -> int:
    """Return a free port from `first` up. One that the system picks may be taken a moment later."""
    for port in range(first, first + 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    sys.exit(f"No port from {first} to {port} is free.")


def start_fleet(processes: Processes) -> Path:
    """Start the server, the hosts and the workers. Return the fleet's file."""
    folder, port, ui_port = processes.folder, free_port(17233), free_port(18233)
    server = ["temporal", "server", "start-dev", "--ip=127.0.0.1", f"--port={port}"]
    server += [f"--ui-port={ui_port}", *(f"--dynamic-config-value={it}" for it in SERVER_SETTINGS)]
    processes.start("temporal", server, ready="Server:")
    print(f"Temporal's own page is at http://127.0.0.1:{ui_port}", flush=True)
    text = f'temporal = "127.0.0.1:{port}"\n'
    for name in ROBOTS:
        serve = [*ROBOARC, "serve", "--port=0", "--exit-with-stdin", "--profile=tiago-sim"]
        serve += [f"--profile-config={HERE / 'office.toml'}", f"--workflows={HERE / 'workflows'}"]
        url = processes.start(name, [*serve, f"--store={folder / name}.db"], ready="http://")
        print(f"{name}'s page is at {url}", flush=True)
        text += f'[robots.{name}]\nurl = "{url}"\n'
    (file := folder / "fleet.toml").write_text(text)
    for name in ROBOTS:
        join = [*ROBOARC, "fleet", "join", name, f"--fleet={file}"]
        processes.start(f"{name}-worker", join, ready="has joined")
    return file


def main(file: Path) -> None:
    def fleet(*arguments: str) -> str:
        command = [*ROBOARC, "fleet", *arguments, f"--fleet={file}"]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    for room in DELIVERIES:
        fleet("run", "deliver", f"--set=room={room}", "--detach")
    print(
        f"To send another: roboarc fleet run deliver --set room=lounge --fleet {file}", flush=True
    )
    if sys.stdin.isatty() and sys.stdout.isatty():
        subprocess.run([*ROBOARC, "tui", f"--fleet={file}"])
    else:
        is_open = ("queued", "pending", "running")
        while any(it["state"] in is_open for it in json.loads(fleet("runs", "--json"))):
            time.sleep(2)
    print(fleet("runs"), end="")


if __name__ == "__main__":
    if not shutil.which("temporal"):
        sys.exit(NO_TEMPORAL)
    os.environ["TEMPORAL_VERSION_CHECK_DISABLED"] = "1"
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))  # So that no server is left behind.
    with tempfile.TemporaryDirectory() as temporary, Processes(Path(temporary)) as started:
        main(start_fleet(started))
