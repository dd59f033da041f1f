"""Carries stop requests to the host, on a thread and a connection that do nothing else."""

import threading
from contextlib import suppress

import trio

from roboarc.client import Client, Unreachable
from roboarc.errors import RoboArcError
from roboarc_tui.model.stops import Reply, Stop
from roboarc_tui.sources.busy import is_busy

KEEP_OPEN_S = 2.0  # Both ends close a connection that has been idle for 5 s.
RETRY_S = 0.5
LAST_STOPS_S = 0.5


class StopLine:
    """Between `open` and `close`, any thread may `send`. Nothing here touches the model."""

    def __init__(self, url: str) -> None:
        self._client = Client(url, name="dashboard")
        self._thread = threading.Thread(target=trio.run, args=[self._serve], daemon=True)
        self._opened = threading.Event()
        self._closing = trio.CancelScope()
        self.failure: RoboArcError | None = None
        """Why the latest check of the connection failed, if it did."""

    def open(self) -> None:
        self._thread.start()
        self._opened.wait()

    def close(self) -> None:
        self._token.run_sync_soon(self._closing.cancel)
        self._thread.join()

    def send(self, stop: Stop) -> Reply:
        reply = Reply()
        try:
            self._token.run_sync_soon(self._begin, stop, reply)
        except trio.RunFinishedError:
            reply.set_exception(Unreachable("the dashboard is closing"))
        return reply

    async def _serve(self) -> None:
        self._token = trio.lowlevel.current_trio_token()
        async with self._client, trio.open_nursery() as self._requests:
            self._opened.set()
            with self._closing:
                await self._keep_connection_open()
            self._requests.cancel_scope.relative_deadline = LAST_STOPS_S

    async def _keep_connection_open(self) -> None:
        """So that a stop waits for no name lookup and no handshake."""
        while True:
            try:
                await self._client.health()
            except RoboArcError as error:
                self.failure = None if is_busy(error) else error
            else:
                self.failure = None
            await trio.sleep(RETRY_S if self.failure else KEEP_OPEN_S)

    def _begin(self, stop: Stop, reply: Reply) -> None:
        with suppress(RuntimeError):  # The nursery has just closed.
            self._requests.start_soon(self._request, stop, reply)

    async def _request(self, stop: Stop, reply: Reply) -> None:
        try:
            if stop.run is None:
                await self._client.stop()
            elif stop.kind == "pause":
                await self._client.pause(stop.run.id)
            else:
                await self._client.cancel(stop.run.id)
        except Exception as error:
            reply.set_exception(error)
        else:
            reply.set_result(None)


async def wait_for(reply: Reply) -> None:
    token, done = trio.lowlevel.current_trio_token(), trio.Event()

    def wake(_: Reply) -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    reply.add_done_callback(wake)
    await done.wait()
    reply.result()
