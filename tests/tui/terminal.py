"""The installed `roboarc tui` in a real pseudo-terminal."""

import os
import subprocess
import termios
import threading
from contextlib import contextmanager, suppress

import psutil
import pyte

from tests.served import environment
from tests.support import ROBOARC, wait_until


class Terminal:
    def __init__(self, process, keyboard, size):
        self.process = process
        self.keyboard = keyboard
        self.output = bytearray()
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._shown = 0

    def read_to_the_end(self):
        with suppress(OSError):  # That is how Linux says that the other side has closed.
            while chunk := os.read(self.keyboard, 2**16):
                self.output += chunk

    def text(self):
        fresh = bytes(self.output[self._shown :])
        self._shown += len(fresh)
        self._stream.feed(fresh)
        return "\n".join(self._screen.display)

    def see(self, words):
        try:
            wait_until(lambda: words in self.text())
        except AssertionError:
            raise AssertionError(f"{words!r} never appeared on:\n{self.text()}") from None

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def child_host(self):
        (child,) = psutil.Process(self.process.pid).children()
        return child


@contextmanager
def dashboard_in_terminal(*arguments, size=(80, 24), cwd=None, **variables):
    keyboard, tty = os.openpty()
    termios.tcsetwinsize(tty, size[::-1])
    inherited = environment(TERM="xterm-256color").items()
    env = {name: value for name, value in inherited if name not in ("NO_COLOR", "COLUMNS", "LINES")}
    command = [ROBOARC, "tui", *map(str, arguments)]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), tty)
    with subprocess.Popen(command, env=env | variables, cwd=cwd, **streams) as process:
        os.close(tty)
        terminal = Terminal(process, keyboard, size)
        reader = threading.Thread(target=terminal.read_to_the_end)
        reader.start()
        try:
            yield terminal
        finally:
            process.kill()
            reader.join()
            os.close(keyboard)
