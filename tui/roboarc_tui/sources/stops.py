"""Sends a stop-all, a cancel or a pause again and again, until the host has it."""

import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress

import trio

from roboarc.client import Client, Refused, Unreachable
from roboarc.client.connection import is_busy
from roboarc.errors import RoboArcError
from roboarc.view.words import Tone
from roboarc_tui.model.connection import Delivery, Reply, StopRequest
from roboarc_tui.model.dashboard import Model

KEEP_OPEN_S = 2.0  # Both ends close a connection that has been idle for 5 s.
RECONNECT_S = 0.5
LAST_STOPS_S = 0.5

ANSWER_S = 1.5
RETRY_S = 0.25


class StopSender:
    """Sends stop requests on a thread and a connection that do nothing else.

    Between `open` and `close`, any thread may call `send`. Nothing here touches the model.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._thread = threading.Thread(target=trio.run, args=[self._serve], daemon=True)
        self._opened = threading.Event()
        self._closing = trio.CancelScope()
        self.failure: RoboArcError | None = None
        """Why the latest check of the connection failed, if it did."""

    def open(self) -> None:
        self._thread.start()
        self._opened.wait()

    def close(self) -> None:
        """End the thread. Requests in flight get `LAST_STOPS_S` to finish."""
        self._token.run_sync_soon(self._closing.cancel)
        self._thread.join()

    def send(self, stop: StopRequest) -> Reply:
        """Send a request once, without waiting for its reply."""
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
        """Poll the host's health, so that a stop waits for no name lookup and no handshake."""
        while True:
            try:
                await self._client.health()
            except RoboArcError as error:
                self.failure = None if is_busy(error) else error
            else:
                self.failure = None
            await trio.sleep(RECONNECT_S if self.failure else KEEP_OPEN_S)

    def _begin(self, stop: StopRequest, reply: Reply) -> None:
        with suppress(RuntimeError):  # The nursery has just closed.
            self._requests.start_soon(self._request, stop, reply)

    async def _request(self, stop: StopRequest, reply: Reply) -> None:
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
    """Wait in Trio for a reply, and raise its error if it has one."""
    token, done = trio.lowlevel.current_trio_token(), trio.Event()

    def wake(_: Reply) -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    reply.add_done_callback(wake)
    await done.wait()
    reply.result()


class StopDeliveries:
    """Repeats each stop request until the host has it, its run ends, or the operator gives up.

    Asking twice does no harm.
    """

    def __init__(
        self,
        model: Model,
        sender: StopSender,
        spawn: Callable[[Callable[[], Awaitable[None]]], None],
    ) -> None:
        self._model = model
        self._sender = sender
        self._spawn = spawn

    def send(self, stop: StopRequest) -> None:
        self.track(stop, self._sender.send(stop))

    def track(self, stop: StopRequest, reply: Reply) -> None:
        """Follow up a request that has just been sent, and send it again if it fails."""
        if stop.kind == "cancel" and stop.run is not None:
            stop.run.cancel_sent = True
        if (delivery := self._model.deliveries.get(stop)) is None:
            delivery = self._model.deliveries[stop] = Delivery(stop, reply)
            self._spawn(lambda: self._deliver(delivery))
        else:  # The key is held down, say. One task that tries again is enough.
            delivery.reply = reply
            self._spawn(lambda: self._await_reply(delivery, reply))

    def undelivered(self) -> Iterator[StopRequest]:
        """Yield each stop that is still wanted, and that the host is not known to have."""
        for stop, delivery in self._model.deliveries.items():
            if not delivery.reply.done() or delivery.reply.exception():
                yield stop

    async def _deliver(self, delivery: Delivery) -> None:
        model, stop = self._model, delivery.stop
        warn_at = trio.current_time() + ANSWER_S

        async def keep_sending() -> None:
            await self._await_reply(delivery, delivery.reply)
            while True:
                await trio.sleep(RETRY_S)
                if model.deliveries.get(stop) is not delivery:
                    return
                delivery.reply = self._sender.send(stop)
                await self._await_reply(delivery, delivery.reply)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_sending)
            while model.deliveries.get(stop) is delivery:
                if stop.run is not None and stop.run.status.state.terminal:
                    del model.deliveries[stop]
                elif trio.current_time() > warn_at and not delivery.trouble:
                    delivery.trouble = "the host does not answer"
                await trio.sleep(RETRY_S)
            nursery.cancel_scope.cancel()

    async def _await_reply(self, delivery: Delivery, reply: Reply) -> None:
        """Wait for one reply. End the delivery, or else note what is wrong."""
        model, stop = self._model, delivery.stop
        try:
            await wait_for(reply)
        except Unreachable:
            delivery.trouble = "the host cannot be reached"
            return
        except RoboArcError as error:
            if not (stop.run and isinstance(error, Refused) and error.status == 404):
                delivery.trouble = str(error).rstrip(".")
                return
            model.tell(f"The {stop.kind} did nothing: {error}", Tone.BAD)
        else:
            if delivery.trouble:
                model.tell(f"The {stop.kind} has now reached the host.")
        if model.deliveries.get(stop) is delivery:
            del model.deliveries[stop]
