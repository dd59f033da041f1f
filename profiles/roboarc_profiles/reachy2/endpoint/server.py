"""Runs the endpoint on a loopback port."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import grpc

from roboarc import RoboArcError

from .services import add_services
from .world import LONGEST_CATCH_UP_S, World

HOST = "127.0.0.1"
WORKERS = 32  # Each connected SDK keeps one busy with its state stream.


@dataclass(frozen=True)
class Endpoint:
    port: int
    world: World


@contextmanager
def open_endpoint(port: int) -> Iterator[Endpoint]:
    """Serve until the block ends. Port 0 takes a free one."""
    world = World()
    closing = threading.Event()

    def keep_time() -> None:
        while not closing.wait(LONGEST_CATCH_UP_S / 4):
            with world.present():
                pass

    with ThreadPoolExecutor(WORKERS) as pool:
        # By default gRPC shares a busy port, and two robots would then answer in turn.
        server = grpc.server(pool, options=[("grpc.so_reuseport", 0)])
        add_services(server, world)
        try:
            bound = server.add_insecure_port(f"{HOST}:{port}")
        except RuntimeError:
            raise RoboArcError(
                f"Cannot listen on {HOST}:{port}. If it is in use, choose another with --port."
            ) from None
        server.start()
        pool.submit(keep_time)
        try:
            yield Endpoint(bound, world)
        finally:
            closing.set()
            server.stop(grace=None).wait()
