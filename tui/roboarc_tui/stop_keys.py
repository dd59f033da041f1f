"""Acts on a stop key in the thread that reads the terminal, so that it waits for no frame."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from textual import events
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

from roboarc_tui.model.connection import Reply, StopRequest
from roboarc_tui.sources.stops import StopSender

Targets = Mapping[str, StopRequest]
"""The request that each stop key would send now, by the key's name."""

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
    """What the app gets in place of a stop key whose request has already been sent."""

    request: StopRequest
    reply: Reply


class StopKeys:
    """Sends a stop from the input thread, when it is sure what the key means.

    Each frame says what the stop keys mean, and that holds until the next input. A stop key that
    follows an input not yet drawn waits in Textual's queue like any key. So the `c` of a quickly
    typed `/cancel` stays text, and no stop overtakes an earlier resume.
    """

    def __init__(self, sender: StopSender) -> None:
        self._sender = sender
        self._last_read: Message | None = None
        self._last_handled: Message | None = None
        self._drawn: tuple[Message | None, Targets] = (None, {})

    def handled(self, message: Message) -> None:
        """Note that the app has finished with a message."""
        if message is self._last_read:
            self._last_handled = message

    def drawn(self, targets: Targets) -> None:
        """Note what the stop keys mean in the frame that was just drawn."""
        self._drawn = (self._last_handled, targets)

    def read(self, message: Message) -> Message:
        """Return the message for the app: this one, or a `StopSent`. Runs in the input thread."""
        after, targets = self._drawn
        if isinstance(message, events.Key) and message.key in targets and after is self._last_read:
            stop = targets[message.key]
            return StopSent(stop, self._sender.send(stop))
        if isinstance(message, _DECIDING):
            self._last_read = message
        return message


def driver_through(
    read: Callable[[Message], Message], *, keeps_unread: bool = False
) -> type[LinuxDriver]:
    """Return a Textual driver that passes each input through `read`, in the input thread.

    With `keeps_unread`, keys that are pressed while the app closes are left for the next app.
    """

    class Driver(LinuxDriver):
        def process_message(self, message: Message) -> None:
            super().process_message(read(message))

        def disable_input(self) -> None:
            terminal = self.fileno
            with Path(os.devnull).open() as nothing:
                if keeps_unread:  # Textual empties this file's input. Its reader has the real one.
                    self.fileno = nothing.fileno()
                super().disable_input()
            self.fileno = terminal

    return Driver
