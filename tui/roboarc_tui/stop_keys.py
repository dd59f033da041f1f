"""Acts on a stop key in the thread that reads the terminal, so that it waits for no frame."""

from collections.abc import Mapping
from dataclasses import dataclass

from textual import events
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

from roboarc_tui.model.connection import Reply, StopRequest
from roboarc_tui.sources.stops import StopSender

Targets = Mapping[str, StopRequest]
"""The keys that are stops just now."""

# What may change the meaning of the next key, by opening a text field or selecting a run.
_DECIDING = (
    events.Key,
    events.MouseDown,
    events.MouseUp,
    events.MouseScrollUp,
    events.MouseScrollDown,
)


@dataclass
class StopSent(Message):
    """Takes the place of a key that has been acted on."""

    request: StopRequest
    reply: Reply


class StopKeys:
    """Each frame says what the stop keys mean, and that holds until the next input.

    A stop key that comes behind an input not yet drawn keeps its place in Textual's queue. So the
    `c` of a quickly typed `/cancel` stays text, and no stop overtakes an earlier resume.
    """

    def __init__(self, sender: StopSender) -> None:
        self._sender = sender
        self._last_read: Message | None = None
        self._last_handled: Message | None = None
        self._drawn: tuple[Message | None, Targets] = (None, {})

    def handled(self, message: Message) -> None:
        if message is self._last_read:
            self._last_handled = message

    def drawn(self, targets: Targets) -> None:
        self._drawn = (self._last_handled, targets)

    def read(self, message: Message) -> Message:
        """Called in the input thread. Returns what the app is to get."""
        after, targets = self._drawn
        if isinstance(message, events.Key) and message.key in targets and after is self._last_read:
            stop = targets[message.key]
            return StopSent(stop, self._sender.send(stop))
        if isinstance(message, _DECIDING):
            self._last_read = message
        return message

    def driver(self) -> type[LinuxDriver]:
        read = self.read

        class Driver(LinuxDriver):
            def process_message(self, message: Message) -> None:
                super().process_message(read(message))

        return Driver
