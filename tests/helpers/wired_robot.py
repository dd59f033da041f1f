"""A robot at the end of a socket, which drives on when its host dies, and keeps its own record.

`python -m tests.helpers.wired_robot` is the `roboarc` command for the one at the port ROBOT_PORT.
"""

import os
import socketserver
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import trio

from roboarc import Capability, CapabilityResult, Execution, Manifest, ValueSpec
from roboarc.cli import main
from roboarc.cli.flags import options
from tests.helpers.fake_robot import profile_with
from tests.helpers.workflows import document, sequence, step

COMMAND = (sys.executable, "-m", "tests.helpers.wired_robot")
RESOURCES = ("arm", "base")


@dataclass
class Motion:
    resource: str
    job: str
    run_id: str
    node_id: str
    ends_at: float


@contextmanager
def wired_robot():
    """Start the robot. Yield the variables that its host needs, and a list of its motions."""
    motions = []

    class Driver(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(ConnectionError):
                if line := self.rfile.readline().decode():
                    *which, seconds = line.split()
                    motions.append(Motion(*which, time.monotonic() + float(seconds)))
                    time.sleep(float(seconds))
                    self.wfile.write(b"done")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Driver) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield {"ROBOT_PORT": str(server.server_address[1])}, motions
        finally:
            server.shutdown()


def job(name, *moves):
    """Return a mission as JSON data. Each move is a resource and its seconds."""
    steps = (
        step(f"move{number}", f"move.{resource}", job=name, seconds=seconds)
        for number, (resource, seconds) in enumerate(moves)
    )
    return document(sequence(*steps))


def _mover(resource):
    async def move(args, context):
        order = f"{resource} {args['job']} {context.run_id} {context.node_id} {args['seconds']}\n"
        async with await trio.open_tcp_stream("127.0.0.1", int(os.environ["ROBOT_PORT"])) as link:
            await link.send_all(order.encode())
            assert await link.receive_some() == b"done"
        return CapabilityResult.success()

    manifest = Manifest(
        id=f"move.{resource}",
        title="Move",
        category="Test",
        inputs={"job": ValueSpec("string"), "seconds": ValueSpec("number")},
        execution=Execution(timeout_ms=600_000),
        resources=[resource],
    )
    return Capability(manifest), move


if __name__ == "__main__":
    profile = profile_with(dict(map(_mover, RESOURCES)), simulated=False)
    options.choose_profile = lambda *_: (profile, None)
    main()
