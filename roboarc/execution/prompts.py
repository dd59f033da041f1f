"""The questions that wait for a person. The first valid answer to each one wins."""

from collections.abc import Callable
from typing import NamedTuple

from roboarc.contracts.events import Answered, Prompt
from roboarc.contracts.text import did_you_mean, quote
from roboarc.errors import PromptClosed, RoboArcError, UnknownPrompt
from roboarc.support.clock import unix_time

CLOSED_KEPT = 1000  # So that a late answer can be told what became of its prompt.


class Closed(NamedTuple):
    """A prompt that has closed, at a Unix time."""

    prompt: Prompt
    at: float
    why: str
    is_missed: bool
    """Whether its run went on, or failed, for want of an answer."""


class Prompts:
    """The open prompts of all runs, and what became of the latest closed ones."""

    def __init__(self) -> None:
        self.on_open: list[Callable[[Prompt], None]] = []
        self._open: dict[str, tuple[Prompt, Callable[[Answered], None]]] = {}
        self._closed: dict[str, Closed] = {}

    def waiting(self) -> list[Prompt]:
        return [prompt for prompt, _ in self._open.values()]

    def closed(self) -> list[Closed]:
        """Return the prompts that closed last, oldest first."""
        return list(self._closed.values())

    def is_open(self, prompt_id: str) -> bool:
        return prompt_id in self._open

    def open(self, prompt: Prompt, take: Callable[[Answered], None]) -> None:
        """Open a prompt. `take` is called with its answer."""
        self._open[prompt.id] = prompt, take
        for watcher in self.on_open:
            watcher(prompt)

    def close(self, prompt_id: str, why: str, *, is_missed: bool = False) -> None:
        """Close a prompt, if it is open. A late answer is told `why`."""
        if found := self._open.pop(prompt_id, None):
            self._closed[prompt_id] = Closed(found[0], unix_time(), why, is_missed)
            if len(self._closed) > CLOSED_KEPT:
                del self._closed[next(iter(self._closed))]

    def answer(self, prompt_id: str, choice: str, by: str) -> Answered:
        """Answer a prompt. Raises `RoboArcError` if it is not open, or has no such choice."""
        if prompt_id in self._closed:
            raise PromptClosed(f"that prompt is closed: {self._closed[prompt_id].why}")
        if prompt_id not in self._open:
            raise UnknownPrompt(f"there is no prompt {quote(prompt_id)}")
        prompt, take = self._open[prompt_id]
        check_choice(choice, prompt.choices)
        self.close(prompt_id, f"{by} has answered {quote(choice)}")
        take(answered := Answered(prompt_id, choice, by))
        return answered


def check_choice(choice: str, choices: list[str]) -> None:
    """Raise `RoboArcError` unless `choice` is one of the choices."""
    if choice not in choices:
        listed = ", ".join(map(quote, choices))
        raise RoboArcError(
            f"{quote(choice)} is not one of the choices: {listed}.{did_you_mean(choice, choices)}"
        )
