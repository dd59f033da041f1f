"""Sends a stop-all, a cancel or a pause again and again, until the host has it."""

from collections.abc import Awaitable, Callable, Iterator

import trio

from roboarc.client import Refused, Unreachable
from roboarc.errors import RoboArcError
from roboarc_tui.model.dashboard import Model
from roboarc_tui.model.notebook import Tone
from roboarc_tui.model.stops import Delivery, Reply, Stop
from roboarc_tui.sources.stop_line import StopLine, wait_for

ANSWER_S = 1.5
RETRY_S = 0.25


class Stops:
    """Asking twice does no harm, so only the operator, or the run's end, makes this give up."""

    def __init__(
        self, model: Model, line: StopLine, spawn: Callable[[Callable[[], Awaitable[None]]], None]
    ) -> None:
        self._model = model
        self._line = line
        self._spawn = spawn

    def send(self, stop: Stop) -> None:
        self.see_through(stop, self._line.send(stop))

    def see_through(self, stop: Stop, reply: Reply) -> None:
        """Take over a stop that has just been sent."""
        if stop.kind == "cancel" and stop.run is not None:
            stop.run.cancel_sent = True
        if (delivery := self._model.deliveries.get(stop)) is None:
            delivery = self._model.deliveries[stop] = Delivery(stop, reply)
            self._spawn(lambda: self._deliver(delivery))
        else:  # The key is held down, say. One task that tries again is enough.
            delivery.reply = reply
            self._spawn(lambda: self._hear(delivery, reply))

    def undelivered(self) -> Iterator[Stop]:
        """Yield each stop that is still wanted, and that the host is not known to have."""
        for stop, delivery in self._model.deliveries.items():
            if not delivery.reply.done() or delivery.reply.exception():
                yield stop

    async def _deliver(self, delivery: Delivery) -> None:
        model, stop = self._model, delivery.stop
        warn_at = trio.current_time() + ANSWER_S

        async def keep_sending() -> None:
            await self._hear(delivery, delivery.reply)
            while True:
                await trio.sleep(RETRY_S)
                if model.deliveries.get(stop) is not delivery:
                    return
                delivery.reply = self._line.send(stop)
                await self._hear(delivery, delivery.reply)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_sending)
            while model.deliveries.get(stop) is delivery:
                if stop.run is not None and stop.run.status.state.terminal:
                    del model.deliveries[stop]
                elif trio.current_time() > warn_at and not delivery.trouble:
                    delivery.trouble = "the host does not answer"
                await trio.sleep(RETRY_S)
            nursery.cancel_scope.cancel()

    async def _hear(self, delivery: Delivery, reply: Reply) -> None:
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
