"""Answers the prompts of the run that a command follows: from `--answer`, or from the keyboard."""

import codecs
import os
import sys
import termios
import tty
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NoReturn

import click
import trio

from roboarc.cli.flags.options import split_assignments
from roboarc.contracts.events import Event, Prompt, decode_event
from roboarc.contracts.payloads import NodeAnswered, NodeFinished, prompt_opened_by
from roboarc.contracts.text import did_you_mean, printable, quote
from roboarc.contracts.workflow import Workflow, asks_in, local
from roboarc.errors import RoboArcError
from roboarc.event_log import Cursor
from roboarc.execution.prompts import check_choice

BACKGROUND_POLL_S = 0.2
STDIN = 0

Send = Callable[[Prompt, str, str], Awaitable[object]]
"""Sends an answer. It takes the prompt, the choice, and who made the choice."""

answer_option = click.option(
    "--answer",
    "answers",
    metavar="NODE=CHOICE",
    multiple=True,
    callback=split_assignments,
    help="Answer this `ask` node, each time that it asks. May be repeated.",
)


def answers_by_node(workflow: Workflow, given: Mapping[str, str]) -> dict[str, str]:
    """Check each `--answer NODE=CHOICE`, and return the choices by whole node id.

    NODE is a whole id such as `visit/handover`, or else its last part, in any call.
    """
    asks = list(asks_in(workflow.workflow))
    names = {name for node in asks for name in (node.id, local(node.id))}
    for name in given.keys() - names:
        listed = f" It has {', '.join(quote(node.id) for node in asks)}." if asks else ""
        hint = did_you_mean(name, sorted(names)) or listed
        raise RoboArcError(f"--answer: the workflow has no `ask` node {quote(name)}.{hint}")
    answers = {}
    for node in asks:
        if (choice := given.get(node.id, given.get(local(node.id)))) is not None:
            try:
                check_choice(choice, node.choices)
            except RoboArcError as error:
                raise RoboArcError(f"--answer {node.id}: {error}") from None
            answers[node.id] = choice
    return answers


class Answering:
    """Answers one run's prompts with the `given` choices, or else from the keyboard.

    With `drawn`, whoever draws the run shows the question, from `lines()`. Otherwise the question
    is printed as a notice.
    """

    def __init__(self, given: Mapping[str, str], *, keyboard: bool, drawn: bool) -> None:
        self._given = given
        self._keyboard = _Keyboard() if keyboard else None
        self._drawn = drawn
        self._open: dict[str, Prompt] = {}  # By node, and the first is the one on the screen.
        self._asking = trio.CancelScope()
        self._opened = trio.Event()
        self._typed = ""

    def lines(self) -> list[str]:
        """Return the open question and what has been typed so far, to draw below the run."""
        if not (self._keyboard and self._open):
            return []
        prompt = next(iter(self._open.values()))
        return [prompt.text, f"{_menu(prompt)}  then Enter: {self._typed}"]

    async def answer_prompts(
        self,
        cursor: Cursor,
        run_id: str,
        send: Send,
        notify: Callable[[str], None],
        unattended: Callable[[Prompt], None] = lambda _: None,
    ) -> None:
        """Follow the log and answer the run's prompts, until cancelled.

        `unattended` is called with each prompt that has no given answer, if there is no keyboard.
        """

        async def deliver(prompt: Prompt, choice: str, by: str) -> None:
            try:
                await send(prompt, choice, by)
            except RoboArcError as error:
                notify(f"the answer {quote(choice)} was not taken: {error}")

        async with trio.open_nursery() as nursery:
            if self._keyboard:
                nursery.start_soon(self._ask_each, self._keyboard, deliver, notify)
            async for batch in cursor:
                for entry in batch.entries:
                    if entry.kind != "event" or (e := decode_event(entry.payload)).run_id != run_id:
                        continue
                    if (prompt := prompt_opened_by(e)) is None:
                        self._close(e)
                    elif prompt.node_id in self._given:
                        await deliver(prompt, self._given[prompt.node_id], "--answer")
                    elif self._keyboard:
                        self._open[prompt.node_id] = prompt
                        self._opened.set()
                    else:
                        unattended(prompt)

    def _close(self, event: Event) -> None:
        if event.type in (NodeAnswered.type, NodeFinished.type) and event.node_id in self._open:
            if event.node_id == next(iter(self._open)):
                self._asking.cancel()
            del self._open[event.node_id]

    async def _ask_each(
        self, keyboard: "_Keyboard", deliver: Send, notify: Callable[[str], None]
    ) -> NoReturn:
        while True:
            while not self._open:
                self._opened = trio.Event()
                await self._opened.wait()
            prompt, self._typed = next(iter(self._open.values())), ""
            self._asking = trio.CancelScope()
            with self._asking, keyboard.listening(echo=not self._drawn):
                if not self._drawn:
                    notify(printable(f"{prompt.text}  {_menu(prompt)}  then Enter"))
                while True:
                    line = await self._read_line(keyboard)
                    if choice := _match_choice(line, prompt.choices):
                        await deliver(prompt, choice, "the terminal")
                    elif line:
                        notify(f"{quote(line)} is not one of: {printable(_menu(prompt))}")

    async def _read_line(self, keyboard: "_Keyboard") -> str:
        """Read up to Enter. Drop what follows, which was typed before its question was shown."""
        while True:
            for key in await keyboard.read():
                if key in "\r\n":
                    line, self._typed = self._typed.strip(), ""
                    return line
                self._typed = self._typed[:-1] if key in "\b\x7f" else self._typed + key


def _menu(prompt: Prompt) -> str:
    if any(choice.isdigit() for choice in prompt.choices):
        return " | ".join(prompt.choices)  # Numbers for these would be taken for choices.
    return "  ".join(f"[{at}] {choice}" for at, choice in enumerate(prompt.choices, 1))


def _match_choice(line: str, choices: list[str]) -> str | None:
    """Return the one choice that `line` means: by its text, in any case, or by its number."""
    if line in choices:
        return line
    alike = [choice for choice in choices if choice.strip().casefold() == line.casefold()]
    if not alike and not any(choice.isdigit() for choice in choices):
        alike = [choice for at, choice in enumerate(choices, 1) if line == str(at)]
    return alike[0] if len(alike) == 1 else None


def has_keyboard() -> bool:
    return sys.stdin is not None and os.isatty(STDIN)


class _Keyboard:
    """Reads what is typed on this process's terminal, without ever blocking the host."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    @contextmanager
    def listening(self, *, echo: bool) -> Iterator[None]:
        """Drop what was typed before. Without `echo`, also take keys one by one, unshown."""
        before = None
        with suppress(termios.error):
            if _in_foreground():
                termios.tcflush(STDIN, termios.TCIFLUSH)
                if not echo:
                    before = termios.tcgetattr(STDIN)
                    tty.setcbreak(STDIN, termios.TCSANOW)
        try:
            yield
        finally:
            if before and _in_foreground():
                with suppress(termios.error):
                    termios.tcsetattr(STDIN, termios.TCSANOW, before)

    async def read(self) -> str:
        """Wait for typed text. In a background job, wait until it is in the foreground."""
        while True:
            await trio.lowlevel.wait_readable(STDIN)
            with suppress(OSError):
                if _in_foreground() and (typed := os.read(STDIN, 1024)):
                    return self._decoder.decode(typed)
            await trio.sleep(BACKGROUND_POLL_S)


def _in_foreground() -> bool:
    """Return whether this process may touch its terminal.

    A background job that does so is suspended, with the robot still moving.
    """
    try:
        return os.tcgetpgrp(STDIN) == os.getpgrp()
    except OSError:
        return True  # The terminal does not control this process, so it cannot suspend it.
